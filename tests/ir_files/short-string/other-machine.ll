; This function is for RISC-V, and the early loads are assembly for x86-64 or AArch64.
;
; OBSTACLE: loads can run early only on x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}
