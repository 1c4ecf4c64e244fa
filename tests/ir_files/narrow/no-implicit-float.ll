; The function is compiled with -mno-implicit-float.
;
; OBSTACLE: its sum of products cannot run in vectors: the build's flags allow no vector instructions

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, ptr %b, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i16, ptr %a, i64 %i
  %x = load i16, ptr %x.at
  %y.at = getelementptr inbounds i16, ptr %b, i64 %i
  %y = load i16, ptr %y.at
  %x.wide = sext i16 %x to i32
  %y.wide = sext i16 %y to i32
  %product = mul nsw i32 %x.wide, %y.wide
  %s.next = add i32 %s, %product
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

attributes #0 = { noimplicitfloat "target-features"="+sse2" }

