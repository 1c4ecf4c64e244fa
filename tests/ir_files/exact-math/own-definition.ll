; The linker has found that the program defines or wraps fmod itself.
;
; OBSTACLE: fmod is not the C library's

target triple = "x86_64-unknown-linux-gnu"

declare double @fmod(double, double) "hotpave-in-library"="no"

define double @f(double %x, double %y) #0 {
entry:
  %result = call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "target-features"="+sse2" }
