; The set has 13 separate runs of characters, each of which would take a comparison.
;
; OBSTACLE: its set of characters is too scattered

target triple = "x86_64-unknown-linux-gnu"

@set = private constant [14 x i8] c"acegikmoqsuwy\00"

declare i64 @strspn(ptr, ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strspn(ptr %s, ptr @set)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
