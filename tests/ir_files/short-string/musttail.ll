; Nothing may come between a musttail call and its return.
;
; OBSTACLE: it must remain a tail call

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = musttail call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
