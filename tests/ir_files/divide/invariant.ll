; The divisor does not change, so a guarded copy of the loop multiplies by its reciprocal. The original keeps
; the trap for 0.

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n, i32 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %r = urem i32 %x, %m
  store i32 %r, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

; CHECK: icmp ne i32 %m, 0
; CHECK: br i1 {{.*}}, label %loop.enter.reciprocal, label %loop.enter,
; CHECK: %r = urem i32 %x, %m
; CHECK: loop.enter.reciprocal:
; CHECK: udiv
; CHECK: loop.reciprocal:
; CHECK-NOT: {{udiv|urem}}
; CHECK: mul i64
; CHECK-NOT: {{udiv|urem}}
; CHECK: ret void
