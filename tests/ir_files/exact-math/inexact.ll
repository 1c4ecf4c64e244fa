; Only glibc's lround for x86-64 is known to leave the exception flags alone.
;
; OBSTACLE: the library's own may raise the inexact exception

target triple = "x86_64-unknown-linux-musl"

declare i64 @lround(double)

define i64 @f(double %x) #0 {
entry:
  %result = call i64 @lround(double %x)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
