; With memory tagging, only 16 bytes around an access are known to be readable, and the table has more.
;
; OBSTACLE: a table would often reach into memory that may not be readable

target triple = "aarch64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n, ptr %table) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %index = zext i8 %x to i64
  %class.at = getelementptr inbounds i8, ptr %table, i64 %index
  %class = load i8, ptr %class.at
  %found = icmp eq i8 %class, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+neon,+mte" }
