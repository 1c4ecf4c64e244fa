; The fast paths are not written for RISC-V.
;
; OBSTACLE: fast paths for the C library are for x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

declare i32 @getc(ptr)

define i32 @f(ptr %file) {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}
