; The program declares getc with other types than the library does.
;
; OBSTACLE: getc is declared otherwise than in the C library

target triple = "x86_64-unknown-linux-gnu"

declare i64 @getc(ptr)

define i64 @f(ptr %file) #0 {
entry:
  %result = call i64 @getc(ptr %file)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
