; The profile says that most lists have two nodes, so two iterations are copied before the loop.
;
; PROFILE: {"control": {"trips": {"%loop": {"counts": {"2": 90, "20": 10}}}}}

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

; CHECK: entry:
; CHECK-NEXT: br label %loop.peel1
; CHECK-DAG: br i1 %end.peel1, label %exit, label %loop.peel2
; CHECK-DAG: br i1 %end.peel2, label %exit, label %loop{{$}}
; CHECK-DAG: br i1 %end, label %exit, label %loop{{$}}
