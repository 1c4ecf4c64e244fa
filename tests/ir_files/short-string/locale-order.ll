; The result of strcasecmp is used as an order.
;
; OBSTACLE: it asks for an order, which depends on the locale

target triple = "x86_64-unknown-linux-gnu"

declare i32 @strcasecmp(ptr, ptr)

define i1 @f(ptr %a, ptr %b) #0 {
entry:
  %result = call i32 @strcasecmp(ptr %a, ptr %b)
  %before = icmp slt i32 %result, 0
  ret i1 %before
}

attributes #0 = { "target-features"="+sse2" }
