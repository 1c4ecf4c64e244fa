; With -fno-builtin the user asks for the real call.
;
; OBSTACLE: the build has -fno-builtin for fmod

target triple = "x86_64-unknown-linux-gnu"

declare double @fmod(double, double)

define double @f(double %x, double %y) #0 {
entry:
  %result = call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "no-builtins" "target-features"="+sse2" }
