; One arm leaves the function.
;
; OBSTACLE: the branch is hard to predict, but an arm ends in a return, a call that may throw, or a large switch

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  store i32 %x, ptr %p
  ret i32 1
join:
  ret i32 %x
}
