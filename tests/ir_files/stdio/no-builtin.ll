; With -fno-builtin the user asks for the real call.
;
; OBSTACLE: the build has -fno-builtin for getc

target triple = "x86_64-unknown-linux-gnu"

declare i32 @getc(ptr)

define i32 @f(ptr %file) #0 {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "no-builtins" "target-features"="+sse2" }
