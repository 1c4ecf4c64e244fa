; An asm goto may be patched at run time, and so has to stay the only one.
;
; OBSTACLE: it contains an asm goto

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %sum, ptr %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %old = load i64, ptr %sum, align 8
  %new = add i64 %old, %i
  store i64 %new, ptr %sum, align 8
  %at = getelementptr inbounds i64, ptr %out, i64 %i
  store i64 %i, ptr %at, align 8
  %seldom = icmp eq i64 %new, 0
  br i1 %seldom, label %rare, label %latch, !prof !{!"branch_weights", i32 1, i32 999}
rare:
  callbr void asm "", "!i"() to label %after [label %after]
after:
  br label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}
