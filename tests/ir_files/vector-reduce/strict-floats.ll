; Lanes would add the floats in another order.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define float @f(ptr %end, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi float [ 0.0, %entry ], [ %s.next, %loop ]
  %back = sub nsw i64 0, %i
  %x.at = getelementptr inbounds float, ptr %end, i64 %back
  %x = load float, ptr %x.at
  %s.next = fadd float %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret float %s.next
}

attributes #0 = { "target-features"="+sse2" }
