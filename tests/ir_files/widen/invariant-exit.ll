; The early exit tests an argument, and not the elements.
;
; OBSTACLE: its exits do not depend on the elements that it reads

target triple = "x86_64-unknown-linux-gnu"

define i8 @f(ptr %a, i64 %n, i1 %found) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i8 %x
}

attributes #0 = { "target-features"="+sse2" }
