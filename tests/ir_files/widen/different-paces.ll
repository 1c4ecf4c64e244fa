; The loop reads bytes and writes shorts.
;
; OBSTACLE: it reads and writes at different paces

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n, ptr %out) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %found = icmp eq i8 %x, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %wide = zext i8 %x to i16
  %out.at = getelementptr inbounds i16, ptr %out, i64 %i
  store i16 %wide, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
