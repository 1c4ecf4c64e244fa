; Part of each step is computed in 16 bits, and part in 32.
;
; OBSTACLE: the value that the loop carries mixes arithmetic of several widths

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %low = trunc i32 %s to i16
  %times = mul i16 %low, 31
  %wide = zext i16 %times to i32
  %s.next = add i32 %wide, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}
