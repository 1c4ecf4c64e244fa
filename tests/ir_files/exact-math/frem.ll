; Where errno does not matter, LLVM writes fmod as an instruction. Its operands are frozen, since the fast
; path branches on them.

target triple = "x86_64-unknown-linux-gnu"

define double @f(double %x, double %y) #0 {
entry:
  br label %body
body:
  %result = frem double %x, %y
  ret double %result
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: freeze double %x
; CHECK: freeze double %y
; CHECK: [[DONE:%.+]] = call i1 @hotpave.fast_fmod
; CHECK: br i1 [[DONE]], label %library.done, label %library{{(,|$)}}
; CHECK: library:
; CHECK-NEXT: frem double %x, %y
