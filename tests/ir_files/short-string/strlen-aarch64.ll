; On AArch64 the early load is that machine's.

target triple = "aarch64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "target-features"="+neon" }

; CHECK: asm "ldr ${0:q}, $1"
; CHECK: icmp eq <16 x i8>
; CHECK: call i64 @strlen(ptr %s)
