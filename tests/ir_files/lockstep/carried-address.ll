; Each element says where the next one is.
;
; OBSTACLE: a branch, an address or an inner loop needs a result of the iteration before

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next.at = getelementptr inbounds i64, ptr %a, i64 %at
  %next = load i64, ptr %next.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %next
}

attributes #0 = { "target-features"="+sse2" }
