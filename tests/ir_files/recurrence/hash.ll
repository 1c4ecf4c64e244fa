; h = h * 31 + x advances four steps at once, with one multiplication of h by 31**4.
;
; PARAMETERS: steps=4 vectors=0

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %times = mul i32 %s, 31
  %s.next = add i32 %times, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

; CHECK: %times = mul i32 %s, 31
; CHECK: mul i32 {{.*}}, 961
; CHECK: [[TERMS:%.+]] = call i32 asm ""
; CHECK-NEXT: [[AHEAD:%.+]] = mul i32 %s.unroll1, 923521
; CHECK-NEXT: add i32 [[AHEAD]], [[TERMS]]
