; The linker has found that the program defines or wraps strlen itself.
;
; OBSTACLE: strlen is not the C library's

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr) "hotpave-in-library"="no"

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
