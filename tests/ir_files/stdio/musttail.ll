; Nothing may come between a musttail call and its return.
;
; OBSTACLE: it must remain a tail call

target triple = "x86_64-unknown-linux-gnu"

declare i32 @getc(ptr)

define i32 @f(ptr %file) #0 {
entry:
  %result = musttail call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
