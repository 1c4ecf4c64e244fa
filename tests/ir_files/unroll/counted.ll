; The copies of a counted loop go without its test, and the original does the last iterations.

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i64, ptr %a, i64 %i
  store i64 %i, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

; CHECK: %rounds = freeze
; CHECK: br i1 %done, label %exit
; CHECK: %rounds.left = phi i64
; CHECK: store i64 %i.unroll1
; CHECK-NOT: br i1
; CHECK: store i64 %i.next.unroll3
; CHECK-NOT: label %exit
; CHECK: br i1 {{.*}}, label %loop.unroll1, label %loop,
