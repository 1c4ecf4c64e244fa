; The function reads through a segment register, which an early load would lose.
;
; OBSTACLE: the function reads from another address space

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %local = load i32, ptr addrspace(256) null
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }
