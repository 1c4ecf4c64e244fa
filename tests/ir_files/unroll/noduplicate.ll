; The callee forbids copies of its calls.
;
; OBSTACLE: it contains a call that must not be duplicated

target triple = "x86_64-unknown-linux-gnu"

declare void @barrier() noduplicate

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  call void @barrier()
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
