; The lanes would share an array that belongs to one iteration.
;
; OBSTACLE: each iteration has an array of its own

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  %local = alloca [4 x i32]
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  call void @llvm.lifetime.start.p0(ptr %local)
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  store i32 %x, ptr %local
  %y.at = getelementptr inbounds i32, ptr %local, i32 %x
  %y = load i32, ptr %y.at
  %out.at = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %out.at
  call void @llvm.lifetime.end.p0(ptr %local)
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
