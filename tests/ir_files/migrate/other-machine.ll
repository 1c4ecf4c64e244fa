; This function is for RISC-V, and the early loads are assembly for x86-64 or AArch64.
;
; OBSTACLE: loads can run early only on x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

define void @f(ptr %s, ptr %out, i64 %n) {
entry:
  %field = getelementptr inbounds i8, ptr %s, i64 8
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %first = load i64, ptr %s, align 8
  %at = getelementptr inbounds i64, ptr %out, i64 %i
  %x = load i64, ptr %at, align 8
  %wanted = icmp ne i64 %x, 0
  br i1 %wanted, label %then, label %latch
then:
  %y = load i64, ptr %field, align 8
  %z = add i64 %y, %first
  store i64 %z, ptr %at, align 8
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
