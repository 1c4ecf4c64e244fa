; A rare branch tests the low bits of the sum, which no range of it decides.
;
; OBSTACLE: its sum of products cannot run in vectors: it branches on more than the size of a sum

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, ptr %b, i64 %n, ptr %out) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %latch ]
  %x.at = getelementptr inbounds i16, ptr %a, i64 %i
  %x = load i16, ptr %x.at
  %y.at = getelementptr inbounds i16, ptr %b, i64 %i
  %y = load i16, ptr %y.at
  %x.wide = sext i16 %x to i32
  %y.wide = sext i16 %y to i32
  %product = mul nsw i32 %x.wide, %y.wide
  %s.next = add i32 %s, %product
  %low = and i32 %s.next, 4095
  %round = icmp eq i32 %low, 0
  br i1 %round, label %rare, label %latch, !prof !{!"branch_weights", i32 1, i32 4095}
rare:
  store i32 %s.next, ptr %out
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

attributes #0 = { "target-features"="+sse2" }
