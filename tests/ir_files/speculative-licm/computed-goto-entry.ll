; A computed goto leads to the header, so there is no place before the loop to clear the flag.
;
; OBSTACLE: the loop is entered by a computed goto or an exception

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr noalias %p, ptr noalias %a, i64 %n) {
entry:
  indirectbr ptr blockaddress(@f, %loop), [label %loop]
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
  %d = load i32, ptr %p
  %q = sdiv i32 1000000, %d
  store i32 %q, ptr %at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
