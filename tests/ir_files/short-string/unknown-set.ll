; The characters to skip are known only at run time.
;
; OBSTACLE: its set of characters is no constant

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strspn(ptr, ptr)

define i64 @f(ptr %s, ptr %set) #0 {
entry:
  %result = call i64 @strspn(ptr %s, ptr %set)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
