; Only some iterations read the table, so it may not be readable.
;
; OBSTACLE: it reads a table in some iterations only

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, ptr %table, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %space = icmp eq i8 %x, 32
  br i1 %space, label %latch, label %check
check:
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

attributes #0 = { "target-features"="+sse2" }
