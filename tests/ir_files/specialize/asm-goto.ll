; An asm goto may be patched at run time, and so has to stay the only one.
;
; PROFILE: {"values": {"invariants": {"%after": {"argument 3": {"total": 100, "usual": [[65521, 98]]}}}}}
; RECIPE: {"scope": "loop", "roots": ["argument 3"], "values": [[65521]]}
; OBSTACLE: it contains an asm goto

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n, i32 %m) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %after ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %r = urem i32 %x, %m
  store i32 %r, ptr %at
  callbr void asm "", "!i"() to label %after [label %after]
after:
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
