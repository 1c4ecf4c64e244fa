; A rare path changes the array that later iterations read. Lanes after it would read the old one, and might
; fault.
;
; OBSTACLE: its rare path changes what later iterations read

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %first, ptr %second, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %a = phi ptr [ %first, %entry ], [ %a.next, %latch ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %end = icmp eq i32 %x, 0
  br i1 %end, label %rare, label %latch, !prof !{!"branch_weights", i32 1, i32 99999}
rare:
  br label %latch
latch:
  %a.next = phi ptr [ %a, %loop ], [ %second, %rare ]
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %x
}

attributes #0 = { "target-features"="+sse2" }
