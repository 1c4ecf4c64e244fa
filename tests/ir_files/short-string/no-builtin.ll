; With -fno-builtin the user asks for the real call.
;
; OBSTACLE: the build has -fno-builtin for strlen

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "no-builtins" "target-features"="+sse2" }
