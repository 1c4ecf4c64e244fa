; The function is compiled as kernel code is, and must leave the vector registers alone.
;
; OBSTACLE: the function may not use vector registers

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { noimplicitfloat "target-features"="+sse2" }
