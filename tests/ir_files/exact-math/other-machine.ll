; The fast paths are not written for 32-bit x86.
;
; OBSTACLE: fast paths for the C library are for x86-64 and AArch64

target triple = "i686-unknown-linux-gnu"

declare double @fmod(double, double)

define double @f(double %x, double %y) #0 {
entry:
  %result = call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "target-features"="+sse2" }
