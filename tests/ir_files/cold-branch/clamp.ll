; A clamp on a recurrence becomes one range test, and a cold block that clamps.

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %sum = add i32 %s, %x
  %low = call i32 @llvm.smax.i32(i32 %sum, i32 -100)
  %s.next = call i32 @llvm.smin.i32(i32 %low, i32 100)
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

; CHECK: [[SUM:%.+]] = freeze i32 %sum
; CHECK: icmp ule i32 {{.*}}, 200
; CHECK: br i1 {{.*}}, label %loop.usual, label %loop.rare
; CHECK: loop.usual:
; CHECK-NEXT: phi i32 [ [[SUM]], %loop ]
; CHECK: loop.rare:
; CHECK-NEXT: @llvm.smax.i32(i32 [[SUM]], i32 -100)
; CHECK-NEXT: @llvm.smin.i32
; CHECK-NEXT: asm ""
