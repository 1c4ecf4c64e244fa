; Two comparisons of neighbouring bytes become one of 16 bits, if neither pair crosses a page.

target triple = "x86_64-unknown-linux-gnu"

define i1 @f(ptr %a, ptr %b) #0 {
entry:
  %a0 = load i8, ptr %a
  %b0 = load i8, ptr %b
  %same0 = icmp eq i8 %a0, %b0
  br i1 %same0, label %second, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
second:
  %a1.at = getelementptr inbounds i8, ptr %a, i64 1
  %b1.at = getelementptr inbounds i8, ptr %b, i64 1
  %a1 = load i8, ptr %a1.at
  %b1 = load i8, ptr %b1.at
  %same1 = icmp eq i8 %a1, %b1
  br i1 %same1, label %equal, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
equal:
  ret i1 true
differ:
  ret i1 false
}

attributes #0 = { "target-features"="+sse2" }

; CHECK-COUNT-2: and i32 {{.*}}, 4095
; CHECK-COUNT-2: br i1 {{.*}}, label %exits.original
; CHECK-COUNT-2: asm "movzwq $1, $0"
; CHECK: xor i16
; CHECK-NEXT: icmp eq i16
; CHECK: exits.original:
; CHECK-NEXT: br i1 %same0
