; The callee has no effects, but takes only one number at a time.
;
; OBSTACLE: there is no vector form of pure

target triple = "x86_64-unknown-linux-gnu"

declare i32 @pure(i32) nounwind willreturn memory(none)

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %y = call i32 @pure(i32 %x)
  %out.at = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
