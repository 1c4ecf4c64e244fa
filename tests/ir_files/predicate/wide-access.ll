; The store is wider than the scratch space on the stack.
;
; OBSTACLE: the branch is hard to predict, but an arm has an access that the stack cannot stand in for

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  store <16 x i32> zeroinitializer, ptr %p
  br label %join
join:
  %r = phi i32 [ 1, %then ], [ %x, %entry ]
  ret i32 %r
}
