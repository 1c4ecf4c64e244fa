; The fast paths know only glibc's FILE.
;
; OBSTACLE: the C library is not glibc

target triple = "x86_64-unknown-linux-musl"

declare i32 @getc(ptr)

define i32 @f(ptr %file) #0 {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
