; The products are of invariants, so the sum is an induction variable.
;
; OBSTACLE: its sum of products cannot run in vectors: it accumulates nothing

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(i16 %x, i16 %y, i64 %n) #0 {
entry:
  %x.wide = sext i16 %x to i32
  %y.wide = sext i16 %y to i32
  %product = mul nsw i32 %x.wide, %y.wide
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %s.next = add i32 %s, %product
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

attributes #0 = { "target-features"="+sse2" }
