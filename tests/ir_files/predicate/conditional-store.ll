; The branch becomes selects. Where the original would not store, the store goes to the stack.

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  store i32 %x, ptr %p
  br label %join
join:
  %r = phi i32 [ 1, %then ], [ %x, %entry ]
  ret i32 %r
}

; CHECK: %scratch = alloca
; CHECK: [[SCRATCH:%.+]] = call ptr asm "", {{.*}}%scratch
; CHECK-NOT: br i1
; CHECK: [[TO:%.+]] = select i1 %odd, ptr %p, ptr [[SCRATCH]], {{.*}}!unpredictable
; CHECK-NEXT: store i32 %x, ptr [[TO]]
; CHECK-NEXT: select i1 %odd, i32 1, i32 %x, {{.*}}!unpredictable
; CHECK-NOT: br i1
