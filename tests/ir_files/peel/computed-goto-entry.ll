; A computed goto leads to the header, and that edge cannot be led to a copy.
;
; OBSTACLE: the loop is entered by a computed goto or an exception

target triple = "x86_64-unknown-linux-gnu"

define ptr @f(ptr %first) {
entry:
  indirectbr ptr blockaddress(@f, %loop), [label %loop]
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
