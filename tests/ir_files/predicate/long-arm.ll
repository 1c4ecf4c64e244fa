; The arm has a hundred instructions.
;
; OBSTACLE: the branch is hard to predict, but its arms are too long

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %p, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  store i32 %x, ptr %p ; REPEAT: 100
  br label %join
join:
  %r = phi i32 [ 1, %then ], [ %x, %entry ]
  ret i32 %r
}
