; The loop is unrolled to test 72 bytes an iteration, and the widest step has 64.
;
; OBSTACLE: one iteration already covers more than a vector

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %at0 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 0
  %x0 = load i64, ptr %at0
  %zero0 = icmp eq i64 %x0, 0
  br i1 %zero0, label %exit, label %test1
test1:
  %at1 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 1
  %x1 = load i64, ptr %at1
  %zero1 = icmp eq i64 %x1, 0
  br i1 %zero1, label %exit, label %test2
test2:
  %at2 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 2
  %x2 = load i64, ptr %at2
  %zero2 = icmp eq i64 %x2, 0
  br i1 %zero2, label %exit, label %test3
test3:
  %at3 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 3
  %x3 = load i64, ptr %at3
  %zero3 = icmp eq i64 %x3, 0
  br i1 %zero3, label %exit, label %test4
test4:
  %at4 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 4
  %x4 = load i64, ptr %at4
  %zero4 = icmp eq i64 %x4, 0
  br i1 %zero4, label %exit, label %test5
test5:
  %at5 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 5
  %x5 = load i64, ptr %at5
  %zero5 = icmp eq i64 %x5, 0
  br i1 %zero5, label %exit, label %test6
test6:
  %at6 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 6
  %x6 = load i64, ptr %at6
  %zero6 = icmp eq i64 %x6, 0
  br i1 %zero6, label %exit, label %test7
test7:
  %at7 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 7
  %x7 = load i64, ptr %at7
  %zero7 = icmp eq i64 %x7, 0
  br i1 %zero7, label %exit, label %test8
test8:
  %at8 = getelementptr inbounds [9 x i64], ptr %a, i64 %i, i64 8
  %x8 = load i64, ptr %at8
  %zero8 = icmp eq i64 %x8, 0
  br i1 %zero8, label %exit, label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
