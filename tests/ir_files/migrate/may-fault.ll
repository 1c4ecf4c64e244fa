; Only some iterations read through %s, which may be null in the others. The loop is too short to wait for a
; first read.
;
; OBSTACLE: its loads might fault if they ran before the loop

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %s, ptr %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %at = getelementptr inbounds i64, ptr %out, i64 %i
  %x = load i64, ptr %at, align 8
  %wanted = icmp ne i64 %x, 0
  br i1 %wanted, label %then, label %latch, !prof !{!"branch_weights", i32 9, i32 1}
then:
  %y = load i64, ptr %s, align 8
  store i64 %y, ptr %at, align 8
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 55, i32 45}
exit:
  ret void
}
