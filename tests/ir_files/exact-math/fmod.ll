; Ordinary arguments take the fast path, and the others the library's fmod.

target triple = "x86_64-unknown-linux-gnu"

declare double @fmod(double, double)

define double @f(double %x, double %y) #0 {
entry:
  %result = call double @fmod(double %x, double %y)
  ret double %result
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: [[DONE:%.+]] = call i1 @hotpave.fast_fmod
; CHECK: br i1 [[DONE]], label %library.done, label %library{{(,|$)}}
; CHECK: library:
; CHECK-NEXT: call double @fmod(double %x, double %y)
