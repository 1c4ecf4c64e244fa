; The update goes round a cycle with two entries, so its steps have no order.
;
; OBSTACLE: the variables are not computed in a straight order

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n, i1 %stop) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %latch ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %odd = trunc i32 %x to i1
  br i1 %odd, label %left, label %right
left:
  %l = phi i32 [ %s, %loop ], [ %r.times, %right ]
  %s.next = mul i32 %l, 3
  br i1 %stop, label %latch, label %right
right:
  %r = phi i32 [ %s, %loop ], [ %s.next, %left ]
  %r.times = mul i32 %r, 5
  br label %left
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}
