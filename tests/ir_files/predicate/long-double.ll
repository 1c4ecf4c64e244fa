; The arms give long doubles.
;
; OBSTACLE: the branch is hard to predict, but it chooses between values that no conditional move can carry

target triple = "x86_64-unknown-linux-gnu"

define x86_fp80 @f(x86_fp80 %y, i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join, !prof !{!"branch_weights", i32 50, i32 50}
then:
  %minus = fneg x86_fp80 %y
  br label %join
join:
  %r = phi x86_fp80 [ %minus, %then ], [ %y, %entry ]
  ret x86_fp80 %r
}
