; The function is compiled without SSE2, which the fast paths use.
;
; OBSTACLE: the function may not use vector registers

target triple = "x86_64-unknown-linux-gnu"

declare double @fmod(double, double)

define double @f(double %x, double %y) #0 {
entry:
  %result = call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "target-features"="-sse2" }
