; The usual casts are decided in place, and the others by libstdc++.

target triple = "x86_64-unknown-linux-gnu"

declare ptr @__dynamic_cast(ptr, ptr, ptr, i64)

define ptr @f(ptr %object, ptr %from, ptr %to, i64 %hint) #0 {
entry:
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  ret ptr %result
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: [[DONE:%.+]] = call i1 @hotpave.cast_down
; CHECK: br i1 [[DONE]], label %library.done, label %library{{(,|$)}}
; CHECK: library:
; CHECK-NEXT: call ptr @__dynamic_cast(
