; The divisor is loaded anew in each iteration, but is mostly 10. Only the division is copied.
;
; PROFILE: {"values": {"divisors": {"%r": {"total": 100, "usual": [[10, 95]], "repeats": 90}}}}

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %r = udiv i32 1000000, %x
  store i32 %r, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

; CHECK: %x = load i32
; CHECK: icmp eq i32 %x{{.*}}, 10
; CHECK-DAG: udiv i32 1000000, %x
; CHECK-DAG: udiv i32 1000000, 10
; CHECK: phi i32
; CHECK: store i32
