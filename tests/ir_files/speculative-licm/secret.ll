; The running maximum seldom changes, but a test of whether it did would branch on secret data.
;
; OBSTACLE: it would branch on data in code that may be constant-time on purpose

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %max = phi i32 [ 1, %entry ], [ %max.next, %loop ]
  %at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %at, !hotpave.secret !{}
  %max.next = call i32 @llvm.umax.i32(i32 %max, i32 %x)
  %q = udiv i32 1000000, %max.next
  store i32 %q, ptr %at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
