; A volatile divisor has to be read in every iteration.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr noalias %p, ptr noalias %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %use ]
  %at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %seldom = icmp slt i32 %x, 0
  br i1 %seldom, label %rare, label %use, !prof !{!"branch_weights", i32 1, i32 999}
rare:
  store i32 %x, ptr %p
  br label %use
use:
  %d = load volatile i32, ptr %p
  %q = sdiv i32 1000000, %d
  store i32 %q, ptr %at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
