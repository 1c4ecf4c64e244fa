; The sum may wrap in 32 bits before its remainder is taken.
;
; OBSTACLE: the value may overflow or be negative before its remainder is taken

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %times = mul i32 %s, 31
  %sum = add i32 %times, %x
  %s.next = urem i32 %sum, 65521
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}
