; The loop is usually left at once, but has over 200 instructions.
;
; OBSTACLE: the loop is too large to copy

target triple = "x86_64-unknown-linux-gnu"

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  store i8 0, ptr %first ; REPEAT: 200
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop, !prof !{!"branch_weights", i32 9, i32 1}
exit:
  ret ptr %node
}
