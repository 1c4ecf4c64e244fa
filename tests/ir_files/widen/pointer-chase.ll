; The test follows each element as a pointer.
;
; OBSTACLE: it uses more than arithmetic on consecutive elements and tests of bytes in tables

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds ptr, ptr %a, i64 %i
  %x = load ptr, ptr %x.at
  %key = load i64, ptr %x
  %found = icmp eq i64 %key, 0
  br i1 %found, label %exit, label %latch, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
