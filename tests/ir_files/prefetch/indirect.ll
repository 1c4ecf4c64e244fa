; Iteration i prefetches table[a[i + 16]]. It reads that index only if it lies in the page of a[i].

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, ptr %table, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s.next, %loop ]
  %index.at = getelementptr inbounds i64, ptr %a, i64 %i
  %index = load i64, ptr %index.at
  %x.at = getelementptr inbounds i64, ptr %table, i64 %index
  %x = load i64, ptr %x.at
  %s.next = add i64 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %s.next
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: [[AHEAD:%.+]] = getelementptr i8, ptr %index.at, i64 128
; CHECK: @llvm.ptrmask.p0.i64(ptr %index.at, i64 -4096)
; CHECK: select i1 {{.*}}, ptr [[AHEAD]],
; CHECK: [[INDEX:%.+]] = call i64 asm "movq $1, $0"
; CHECK: [[LATER:%.+]] = getelementptr i64, ptr %table, i64 [[INDEX]]
; CHECK-NEXT: @llvm.prefetch.p0(ptr [[LATER]],
