; An asm goto may be patched at run time, and so has to stay the only one.
;
; OBSTACLE: it contains an asm goto

target triple = "x86_64-unknown-linux-gnu"

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %after ]
  callbr void asm "", "!i"() to label %after [label %after]
after:
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
