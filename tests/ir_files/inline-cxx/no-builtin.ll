; With -fno-builtin the user asks for the real call.
;
; OBSTACLE: the build has -fno-builtin for __dynamic_cast

target triple = "x86_64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i64)

define ptr @f(ptr %object, ptr %from, ptr %to, i64 %hint) #0 {
entry:
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  ret ptr %result
}

attributes #0 = { "no-builtins" "target-features"="+sse2" }
