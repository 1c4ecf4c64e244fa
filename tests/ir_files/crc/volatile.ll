; Each volatile byte has to be read by itself.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

@table = internal constant [16 x i8] [
  i8 0, i8 157, i8 35, i8 190, i8 70, i8 219, i8 101, i8 248,
  i8 140, i8 17, i8 175, i8 50, i8 202, i8 87, i8 233, i8 116
]

define i8 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i8 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load volatile i8, ptr %x.at
  %mixed = xor i8 %s, %x
  %low1 = and i8 %mixed, 15
  %index1 = zext i8 %low1 to i64
  %entry1.at = getelementptr inbounds i8, ptr @table, i64 %index1
  %entry1 = load i8, ptr %entry1.at
  %high1 = lshr i8 %mixed, 4
  %half = xor i8 %entry1, %high1
  %low2 = and i8 %half, 15
  %index2 = zext i8 %low2 to i64
  %entry2.at = getelementptr inbounds i8, ptr @table, i64 %index2
  %entry2 = load i8, ptr %entry2.at
  %high2 = lshr i8 %half, 4
  %s.next = xor i8 %entry2, %high2
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 99999}
exit:
  ret i8 %s.next
}

attributes #0 = { "target-features"="+sse2" }
