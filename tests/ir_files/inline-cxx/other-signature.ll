; The program declares __dynamic_cast with other types than the library does.
;
; OBSTACLE: __dynamic_cast is declared otherwise than in the C library

target triple = "x86_64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i32)

define ptr @f(ptr %object, ptr %from, ptr %to, i32 %hint) #0 {
entry:
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i32 %hint)
  ret ptr %result
}

attributes #0 = { "target-features"="+sse2" }
