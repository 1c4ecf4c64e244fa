; The result of memcmp is returned, and only its sign is specified.
;
; OBSTACLE: more than the sign of its result may be used

target triple = "x86_64-unknown-linux-gnu"

declare i32 @memcmp(ptr, ptr, i64)

define i32 @f(ptr %a, ptr %b, i64 %n) #0 {
entry:
  %result = call i32 @memcmp(ptr %a, ptr %b, i64 %n)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
