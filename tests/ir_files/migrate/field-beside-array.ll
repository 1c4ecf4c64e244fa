; The stores to %out might overwrite *%sum. Behind a test that they do not, the sum stays in a register.

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %sum, ptr %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %old = load i64, ptr %sum, align 8
  %new = add i64 %old, %i
  store i64 %new, ptr %sum, align 8
  %at = getelementptr inbounds i64, ptr %out, i64 %i
  store i64 %i, ptr %at, align 8
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

; CHECK: %migrated = load i64
; CHECK: br i1 {{.*}}, label %loop.enter.migrated, label %loop.enter,
; CHECK: %old = load i64, ptr %sum
; CHECK: loop.migrated:
; CHECK-NEXT: phi i64 [ %new.migrated, {{.*}} [ %migrated,
; CHECK-NOT: load
; CHECK-NOT: store i64 %new
; CHECK: br i1 %done.migrated
; CHECK: .leave:
; CHECK-NEXT: store i64 %new.migrated
