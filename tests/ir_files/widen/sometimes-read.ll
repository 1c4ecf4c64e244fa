; Only some iterations read %b, so no page of it is known to be readable.
;
; OBSTACLE: it reads one of its arrays in some iterations only

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, ptr %b, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %marked = icmp slt i8 %x, 0
  br i1 %marked, label %check, label %latch
check:
  %y.at = getelementptr inbounds i8, ptr %b, i64 %i
  %y = load i8, ptr %y.at
  %found = icmp eq i8 %y, 0
  br i1 %found, label %exit, label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %i
}

attributes #0 = { "target-features"="+sse2" }
