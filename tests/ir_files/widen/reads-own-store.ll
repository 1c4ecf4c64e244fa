; Each iteration writes the element that the next one tests.
;
; OBSTACLE: it reads elements that it has just written

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %found = icmp eq i8 %x, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %less = sub i8 %x, 1
  %next.at = getelementptr inbounds i8, ptr %x.at, i64 1
  store i8 %less, ptr %next.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
