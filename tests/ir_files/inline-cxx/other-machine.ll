; The fast paths are not written for RISC-V.
;
; OBSTACLE: fast paths for the C library are for x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i64)

define ptr @f(ptr %object, ptr %from, ptr %to, i64 %hint) {
entry:
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  ret ptr %result
}
