; Each of the two unrolled iterations adds to an accumulator of its own, and the two are added afterwards.
;
; PARAMETERS: factor=2

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %s.next = add nsw i32 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

; CHECK: loop.rest:
; CHECK-NEXT: add i32 %s.next.unroll1, %s.next.unroll2
; CHECK: %partial.unroll1 = phi i32 [ %s.next.unroll2, %loop.unroll1 ], [ 0, %entry ]
; CHECK: %s.next.unroll1 = add i32 %s.unroll1, %x.unroll1
; CHECK: %s.next.unroll2 = add i32 %partial.unroll1, %x.unroll2
; CHECK: add i64 %i.unroll1, 2
