; The program declares strlen with other types than the library does.
;
; OBSTACLE: strlen is declared otherwise than in the C library

target triple = "x86_64-unknown-linux-gnu"

declare i32 @strlen(ptr)

define i32 @f(ptr %s) #0 {
entry:
  %result = call i32 @strlen(ptr %s)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
