; A running sum is stored and read back. The lanes have that sum only at the end of a step.
;
; OBSTACLE: it goes on to use the place where it stored a recurrence

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi float [ 0.0, %entry ], [ %s.next, %loop ]
  %all = phi i32 [ 0, %entry ], [ %all.next, %loop ]
  %x.at = getelementptr inbounds float, ptr %a, i64 %i
  %x = load float, ptr %x.at
  %s.next = fadd float %s, %x
  %out.at = getelementptr inbounds float, ptr %out, i64 %i
  store float %s.next, ptr %out.at
  %bits = load i32, ptr %out.at
  %all.next = or i32 %all, %bits
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 4}
exit:
  ret i32 %all.next
}

attributes #0 = { "target-features"="+sse2" }
