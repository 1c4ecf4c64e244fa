; The fast path of printf would call the program's own strnlen.
;
; OBSTACLE: it relies on strnlen, which is not the C library's

target triple = "x86_64-unknown-linux-gnu"

@format = private constant [3 x i8] c"%d\00"

declare i32 @printf(ptr, ...)

define i32 @f(i32 %x) #0 {
entry:
  %result = call i32 (ptr, ...) @printf(ptr @format, i32 %x)
  ret i32 %result
}

attributes #0 = { "hotpave-replaced"="strnlen" }
