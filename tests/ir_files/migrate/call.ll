; The callee may read or write *%sum.
;
; OBSTACLE: every iteration has a call, an atomic or a volatile access that may change any memory

target triple = "x86_64-unknown-linux-gnu"

declare void @unknown()

define void @f(ptr %sum, ptr %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %old = load i64, ptr %sum, align 8
  %new = add i64 %old, %i
  store i64 %new, ptr %sum, align 8
  %at = getelementptr inbounds i64, ptr %out, i64 %i
  store i64 %i, ptr %at, align 8
  call void @unknown()
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
