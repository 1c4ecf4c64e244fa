; The divisor seldom changes, so it is compared with the one whose reciprocal is at hand.
;
; PROFILE: {"values": {"divisors": {"%r": {"total": 100, "repeats": 99}}}}

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %n, ptr %moduli) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %m.at = getelementptr i32, ptr %moduli, i64 %i
  %m = load i32, ptr %m.at
  %r = urem i32 %x, %m
  store i32 %r, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

; CHECK: %cached = alloca i32
; CHECK: [[KEY:%[0-9]+]] = load i32, ptr %cached
; CHECK: icmp eq i32 %m, [[KEY]]
; CHECK: label %loop.hit, label %loop.miss
; CHECK: loop.hit:
; CHECK-NOT: urem
; CHECK: mul
; CHECK: loop.miss:
; CHECK: urem i32 %x, %m
