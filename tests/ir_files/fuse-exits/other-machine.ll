; This function is for RISC-V, and the early loads are assembly for x86-64 or AArch64.
;
; OBSTACLE: loads can run early only on x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

define i1 @f(ptr %a, ptr %b) {
entry:
  %a0 = load i8, ptr %a
  %b0 = load i8, ptr %b
  %same0 = icmp eq i8 %a0, %b0
  br i1 %same0, label %second, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
second:
  %a1.at = getelementptr inbounds i8, ptr %a, i64 1
  %b1.at = getelementptr inbounds i8, ptr %b, i64 1
  %a1 = load i8, ptr %a1.at
  %b1 = load i8, ptr %b1.at
  %same1 = icmp eq i8 %a1, %b1
  br i1 %same1, label %equal, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
equal:
  ret i1 true
differ:
  ret i1 false
}
