; The code generator could not harden an early load, which is written as assembly.
;
; OBSTACLE: its flags ask for hardened or aligned loads

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { speculative_load_hardening "target-features"="+sse2" }
