; Each iteration also tests an element 5000 bytes on, which never lies in the page of the first.
;
; OBSTACLE: a step would often reach into memory that may not be readable

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %end = icmp eq i8 %x, 0
  br i1 %end, label %exit, label %check, !prof !{!"branch_weights", i32 1, i32 99}
check:
  %y.at = getelementptr inbounds i8, ptr %x.at, i64 5000
  %y = load i8, ptr %y.at
  %found = icmp eq i8 %y, 1
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
