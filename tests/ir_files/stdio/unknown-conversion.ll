; The fast path does not print floats in hexadecimal.
;
; OBSTACLE: its format has a conversion that is left to the library

target triple = "x86_64-unknown-linux-gnu"

@format = private constant [3 x i8] c"%a\00"

declare i32 @printf(ptr, ...)

define i32 @f(double %x) {
entry:
  %result = call i32 (ptr, ...) @printf(ptr @format, double %x)
  ret i32 %result
}
