; A jump from the innermost of three loops goes on with the outermost.
;
; OBSTACLE: a jump leaves two loops at once

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %middle
middle:
  %j = phi i64 [ 0, %loop ], [ %j.next, %middle.latch ]
  br label %inner
inner:
  %k = phi i64 [ %j, %middle ], [ %k.next, %inner.latch ]
  %x.at = getelementptr inbounds i64, ptr %a, i64 %k
  %x = load i64, ptr %x.at
  %found = icmp eq i64 %x, %i
  br i1 %found, label %latch, label %inner.latch, !prof !{!"branch_weights", i32 1, i32 9}
inner.latch:
  %k.next = add i64 %k, 1
  %row.ends = icmp eq i64 %x, 0
  br i1 %row.ends, label %middle.latch, label %inner
middle.latch:
  %j.next = add i64 %k, 2
  %all.end = icmp eq i64 %j.next, %n
  br i1 %all.end, label %latch, label %middle, !prof !{!"branch_weights", i32 1, i32 9}
latch:
  %out.at = getelementptr inbounds i64, ptr %out, i64 %i
  store i64 %k, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
