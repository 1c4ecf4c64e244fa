; Four columns of a matrix are summed side by side. Each lane adds in the original's order, so floats round as
; they did.
;
; PARAMETERS: lanes=4

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr noalias %out, ptr %a, i64 %n, i64 %m) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %k = phi i64 [ 0, %loop ], [ %k.next, %inner ]
  %s = phi float [ 0.0, %loop ], [ %s.next, %inner ]
  %x.at = getelementptr inbounds [1024 x float], ptr %a, i64 %k, i64 %i
  %x = load float, ptr %x.at
  %s.next = fadd float %s, %x
  %k.next = add nuw nsw i64 %k, 1
  %last = icmp eq i64 %k.next, %m
  br i1 %last, label %latch, label %inner, !prof !{!"branch_weights", i32 1, i32 99}
latch:
  %out.at = getelementptr inbounds float, ptr %out, i64 %i
  store float %s.next, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: lockstep.inner:
; CHECK: [[SUM:%.+]] = phi <4 x float> {{.*}}zeroinitializer
; CHECK: [[ROW:%.+]] = load <4 x float>
; CHECK-NEXT: fadd <4 x float> [[SUM]], [[ROW]]
; CHECK: store <4 x float>

; The original loop does the last columns.
; CHECK: %s.next = fadd float %s, %x
