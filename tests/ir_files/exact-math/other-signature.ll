; The program declares fmod with other types than the library does.
;
; OBSTACLE: fmod is declared otherwise than in the C library

target triple = "x86_64-unknown-linux-gnu"

declare float @fmod(float, float)

define float @f(float %x, float %y) #0 {
entry:
  %result = call float @fmod(float %x, float %y)
  ret float %result
}

attributes #0 = { "target-features"="+sse2" }
