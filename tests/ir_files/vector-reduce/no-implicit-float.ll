; The function is compiled with -mno-implicit-float.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %end, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %back = sub nsw i64 0, %i
  %x.at = getelementptr inbounds i32, ptr %end, i64 %back
  %x = load i32, ptr %x.at
  %s.next = add i32 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

attributes #0 = { noimplicitfloat "target-features"="+sse2" }

