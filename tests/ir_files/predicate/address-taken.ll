; The arm's address is taken, so its block has to stay.
;
; OBSTACLE: the branch is hard to predict, but an arm is the target of a computed goto or an exception

target triple = "x86_64-unknown-linux-gnu"

@label = constant ptr blockaddress(@f, %then)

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
