; Each iteration begins with a switch.
;
; OBSTACLE: it has a switch, or a call that may throw

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  switch i32 %x, label %latch [ i32 1, label %then ]
then:
  %out.at = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 0, ptr %out.at
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
