; Eleven arrays that may all overlap would take 55 tests.
;
; OBSTACLE: too many of its accesses may overlap

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, ptr %b, ptr %c, ptr %d, ptr %e, ptr %f, ptr %g, ptr %h, ptr %j, ptr %k, ptr %l, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %a.at = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 0, ptr %a.at
  %b.at = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 0, ptr %b.at
  %c.at = getelementptr inbounds i32, ptr %c, i64 %i
  store i32 0, ptr %c.at
  %d.at = getelementptr inbounds i32, ptr %d, i64 %i
  store i32 0, ptr %d.at
  %e.at = getelementptr inbounds i32, ptr %e, i64 %i
  store i32 0, ptr %e.at
  %f.at = getelementptr inbounds i32, ptr %f, i64 %i
  store i32 0, ptr %f.at
  %g.at = getelementptr inbounds i32, ptr %g, i64 %i
  store i32 0, ptr %g.at
  %h.at = getelementptr inbounds i32, ptr %h, i64 %i
  store i32 0, ptr %h.at
  %j.at = getelementptr inbounds i32, ptr %j, i64 %i
  store i32 0, ptr %j.at
  %k.at = getelementptr inbounds i32, ptr %k, i64 %i
  store i32 0, ptr %k.at
  %l.at = getelementptr inbounds i32, ptr %l, i64 %i
  store i32 0, ptr %l.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
