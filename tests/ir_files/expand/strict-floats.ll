; Several accumulators would round a sum of floats differently.
;
; LEGAL: The loop may still be unrolled, with the sum in its order.
; OBSTACLE: reordering floating-point arithmetic would change its rounding, which the flags do not allow

target triple = "x86_64-unknown-linux-gnu"

define double @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi double [ 0.0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds double, ptr %a, i64 %i
  %x = load double, ptr %x.at
  %s.next = fadd double %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret double %s.next
}
