; The callee forbids copies of its calls.
;
; OBSTACLE: the path cannot be copied: it contains a call that must not be duplicated

target triple = "x86_64-unknown-linux-gnu"

declare void @barrier() noduplicate

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %join ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %rare, label %join, !prof !{!"branch_weights", i32 1, i32 99}
rare:
  store i32 0, ptr %at
  br label %join
join:
  %y = phi i32 [ %x, %loop ], [ 0, %rare ]
  call void @barrier()
  %i.next = add i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 99}
exit:
  ret i32 %y
}
