; Nothing may come between a musttail call and its return.
;
; OBSTACLE: it must remain a tail call

target triple = "x86_64-unknown-linux-gnu"

declare double @fmod(double, double)

define double @f(double %x, double %y) #0 {
entry:
  %result = musttail call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "target-features"="+sse2" }
