; The fast path cannot hand on a long double.
;
; OBSTACLE: printf is given something other than plain numbers and pointers

target triple = "x86_64-unknown-linux-gnu"

@format = private constant [4 x i8] c"%Lf\00"

declare i32 @printf(ptr, ...)

define i32 @f(x86_fp80 %x) {
entry:
  %result = call i32 (ptr, ...) @printf(ptr @format, x86_fp80 %x)
  ret i32 %result
}
