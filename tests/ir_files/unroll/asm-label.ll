; A copy of the assembly would define its label a second time.
;
; OBSTACLE: it contains inline assembly that may define a label

target triple = "x86_64-unknown-linux-gnu"

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  call void asm sideeffect "here:", ""()
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
