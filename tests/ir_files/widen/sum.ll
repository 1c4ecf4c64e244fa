; Skipped iterations would be missing from the sum.
;
; OBSTACLE: it computes something besides its position, such as a sum

target triple = "x86_64-unknown-linux-gnu"

define i8 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %s = phi i8 [ 0, %entry ], [ %s.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %found = icmp eq i8 %x, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %s.next = add i8 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i8 %s
}

attributes #0 = { "target-features"="+sse2" }
