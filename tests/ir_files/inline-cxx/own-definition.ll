; The linker has found that the program defines or wraps __dynamic_cast itself.
;
; OBSTACLE: __dynamic_cast is not the C library's

target triple = "x86_64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i64) "hotpave-in-library"="no"

define ptr @f(ptr %object, ptr %from, ptr %to, i64 %hint) #0 {
entry:
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  ret ptr %result
}

attributes #0 = { "target-features"="+sse2" }
