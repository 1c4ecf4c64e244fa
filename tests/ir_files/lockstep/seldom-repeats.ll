; Nearly every visit leaves before the end of its first iteration.
;
; OBSTACLE: none of its paths is frequent

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %found = icmp eq i32 %x, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 9999, i32 1}
latch:
  %out.at = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %x, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
