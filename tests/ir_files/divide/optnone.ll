; No pass touches a function that the user wants unoptimized.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n, i32 %m) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %r = urem i32 %x, %m
  store i32 %r, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { noinline optnone }
