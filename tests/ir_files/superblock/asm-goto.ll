; An asm goto may be patched at run time, and so has to stay the only one.
;
; OBSTACLE: the trace cannot be copied: it contains an asm goto

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %join ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %rare, label %join, !prof !{!"branch_weights", i32 1, i32 99}
rare:
  store i32 0, ptr %at
  br label %join
join:
  %y = phi i32 [ %x, %loop ], [ 0, %rare ]
  %i.next = add i64 %i, 1
  callbr void asm "", "!i"() to label %loop [label %exit]
exit:
  ret i32 %y
}
