; The loop also keeps a saturating sum whose terms may have all 64 bits.
;
; OBSTACLE: its sum of products cannot run in vectors: its partial sums cannot be bounded

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, ptr %b, i64 %n, ptr %c) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %t = phi i64 [ 0, %entry ], [ %t.next, %loop ]
  %x.at = getelementptr inbounds i16, ptr %a, i64 %i
  %x = load i16, ptr %x.at
  %y.at = getelementptr inbounds i16, ptr %b, i64 %i
  %y = load i16, ptr %y.at
  %x.wide = sext i16 %x to i32
  %y.wide = sext i16 %y to i32
  %product = mul nsw i32 %x.wide, %y.wide
  %s.next = add i32 %s, %product
  %z.at = getelementptr inbounds i64, ptr %c, i64 %i
  %z = load i64, ptr %z.at
  %t.next = call i64 @llvm.sadd.sat.i64(i64 %t, i64 %z)
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

attributes #0 = { "target-features"="+sse2" }
