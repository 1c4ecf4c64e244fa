; Every iteration stores to *%out, and the loop is too short to have that moved out of it.
;
; OBSTACLE: every iteration stores to the same place

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %y = mul i32 %x, %x
  store i32 %y, ptr %out
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 4}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
