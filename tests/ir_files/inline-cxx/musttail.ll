; Nothing may come between a musttail call and its return.
;
; OBSTACLE: it must remain a tail call

target triple = "x86_64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i64)

define ptr @f(ptr %object, ptr %from, ptr %to, i64 %hint) #0 {
entry:
  %result = musttail call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  ret ptr %result
}

attributes #0 = { "target-features"="+sse2" }
