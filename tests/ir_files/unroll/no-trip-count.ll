; A walk along a list has no trip count, so each copy keeps its exit.
;
; PARAMETERS: factor=3

target triple = "x86_64-unknown-linux-gnu"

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

; CHECK-DAG: br i1 %end, label %exit, label %loop.unroll1
; CHECK-DAG: br i1 %end.unroll1, label %exit, label %loop.unroll2
; CHECK-DAG: br i1 %end.unroll2, label %exit, label %loop{{$}}
