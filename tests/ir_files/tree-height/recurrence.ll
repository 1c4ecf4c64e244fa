; The flags allow regrouping, so only one addition is left to wait for the iteration before.

target triple = "x86_64-unknown-linux-gnu"

define double @f(ptr %a, i64 %n, double %y, double %z) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi double [ 0.0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds double, ptr %a, i64 %i
  %x = load double, ptr %x.at
  %sx = fadd reassoc nsz double %s, %x
  %sxy = fadd reassoc nsz double %sx, %y
  %s.next = fadd reassoc nsz double %sxy, %z
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret double %s.next
}

; CHECK: [[YZ:%.+]] = fadd {{.*}} %y, %z
; CHECK-NEXT: [[XYZ:%.+]] = fadd {{.*}}%x
; CHECK-NEXT: = fadd {{.*}}%s
