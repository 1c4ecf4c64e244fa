; Two lanes may count the same element.
;
; OBSTACLE: where it stores is not known when an iteration begins

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %x.at = getelementptr inbounds i64, ptr %a, i64 %i
  %x = load i64, ptr %x.at
  %count.at = getelementptr inbounds i32, ptr %out, i64 %x
  %count = load i32, ptr %count.at
  %more = add i32 %count, 1
  store i32 %more, ptr %count.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 4}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
