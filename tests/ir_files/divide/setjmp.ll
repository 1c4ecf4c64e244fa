; After a longjmp, part of a cached reciprocal might be old and part of it new.
;
; OBSTACLE: its divisor may change, and its function calls setjmp

target triple = "x86_64-unknown-linux-gnu"

@env = external global [200 x i8]
declare i32 @setjmp(ptr) returns_twice

define void @f(ptr %a, i64 %n, ptr %moduli) {
entry:
  call i32 @setjmp(ptr @env)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %m.at = getelementptr i32, ptr %moduli, i64 %i
  %m = load i32, ptr %m.at
  %r = urem i32 %x, %m
  store i32 %r, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
