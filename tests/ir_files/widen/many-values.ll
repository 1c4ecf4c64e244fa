; The loop stops at any of 42 scattered values, each of which would take a comparison.
;
; OBSTACLE: it tells too many values apart

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i16, ptr %a, i64 %i
  %x = load i16, ptr %x.at
  switch i16 %x, label %latch [
    i16 0, label %exit  i16 3, label %exit  i16 6, label %exit  i16 9, label %exit
    i16 12, label %exit  i16 15, label %exit  i16 18, label %exit  i16 21, label %exit
    i16 24, label %exit  i16 27, label %exit  i16 30, label %exit  i16 33, label %exit
    i16 36, label %exit  i16 39, label %exit  i16 42, label %exit  i16 45, label %exit
    i16 48, label %exit  i16 51, label %exit  i16 54, label %exit  i16 57, label %exit
    i16 60, label %exit  i16 63, label %exit  i16 66, label %exit  i16 69, label %exit
    i16 72, label %exit  i16 75, label %exit  i16 78, label %exit  i16 81, label %exit
    i16 84, label %exit  i16 87, label %exit  i16 90, label %exit  i16 93, label %exit
    i16 96, label %exit  i16 99, label %exit  i16 102, label %exit  i16 105, label %exit
    i16 108, label %exit  i16 111, label %exit  i16 114, label %exit  i16 117, label %exit
    i16 120, label %exit  i16 123, label %exit
  ]
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
