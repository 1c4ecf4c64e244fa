; This function is for RISC-V, and the early loads are assembly for x86-64 or AArch64.
;
; OBSTACLE: loads can run early only on x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

define i64 @f(ptr %a, ptr %table, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s.next, %loop ]
  %index.at = getelementptr inbounds i64, ptr %a, i64 %i
  %index = load i64, ptr %index.at
  %x.at = getelementptr inbounds i64, ptr %table, i64 %index
  %x = load i64, ptr %x.at
  %s.next = add i64 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %s.next
}
