; The linker has found that the program defines or wraps getc itself.
;
; OBSTACLE: getc is not the C library's

target triple = "x86_64-unknown-linux-gnu"

declare i32 @getc(ptr) "hotpave-in-library"="no"

define i32 @f(ptr %file) #0 {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
