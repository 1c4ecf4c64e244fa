; The search for a 0 tests 16 bytes a step, where they lie in one page.
;
; PARAMETERS: bytes=16

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %found = icmp eq i8 %x, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: and i32 {{.*}}, 4095
; CHECK-NEXT: icmp ule i32 {{.*}}, 4080
; CHECK: [[BYTES:%.+]] = call <16 x i8> asm "movdqu $1, $0"
; CHECK: icmp {{eq|ne}} <16 x i8> [[BYTES]],
; CHECK: @llvm.cttz.i16
; CHECK: add i64 {{.*}}, 16

; The original iteration remains for the end of a page.
; CHECK: %x = load i8, ptr %x.at
