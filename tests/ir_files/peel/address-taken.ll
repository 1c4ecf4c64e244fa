; The address of a block is taken, and it cannot stand for a copy too.
;
; OBSTACLE: it contains the target of a computed goto

target triple = "x86_64-unknown-linux-gnu"

@label = constant ptr blockaddress(@f, %loop)

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
