; A loop with a sum of integers is expanded, and its sum of floats stays one chain.
;
; PARAMETERS: factor=2

target triple = "x86_64-unknown-linux-gnu"

define double @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %t = phi double [ 0.0, %entry ], [ %t.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %s.next = add i32 %s, %x
  %y = sitofp i32 %x to double
  %t.next = fadd double %t, %y
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  store i32 %s.next, ptr %a
  ret double %t.next
}

; CHECK: %t.next.unroll1 = fadd double %t.unroll1, %y.unroll1
; CHECK: %t.next.unroll2 = fadd double %t.next.unroll1, %y.unroll2
