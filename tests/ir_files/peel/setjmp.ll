; A longjmp would have two copies of the setjmp to come back to.
;
; OBSTACLE: it calls setjmp

target triple = "x86_64-unknown-linux-gnu"

@env = external global [200 x i8]
declare i32 @setjmp(ptr) returns_twice

define ptr @f(ptr %first) {
entry:
  br label %loop
loop:
  %node = phi ptr [ %first, %entry ], [ %next, %loop ]
  call i32 @setjmp(ptr @env)
  %next = load ptr, ptr %node
  %end = icmp eq ptr %next, null
  br i1 %end, label %exit, label %loop
exit:
  ret ptr %node
}
