; The fast paths are not written for RISC-V.
;
; OBSTACLE: fast paths for the C library are for x86-64 and AArch64

target triple = "riscv64-unknown-linux-gnu"

declare void @qsort(ptr, i64, i64, ptr)

define void @f(ptr %array, i64 %n) {
entry:
  call void @qsort(ptr %array, i64 %n, i64 4, ptr @compare)
  ret void
}

define internal i32 @compare(ptr %a, ptr %b) nounwind memory(argmem: read) {
entry:
  %x = load i32, ptr %a
  %y = load i32, ptr %b
  %order = sub nsw i32 %x, %y
  ret i32 %order
}
