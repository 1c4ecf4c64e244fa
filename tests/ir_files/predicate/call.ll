; The call must not happen when the branch goes the other way.
;
; OBSTACLE: the branch is hard to predict, but an arm makes a call

target triple = "x86_64-unknown-linux-gnu"

declare void @unknown(ptr)

define i32 @f(ptr %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  call void @unknown(ptr %p)
  br label %join
join:
  %r = phi i32 [ 1, %then ], [ %x, %entry ]
  ret i32 %r
}
