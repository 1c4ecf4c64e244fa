; The second branch tests two things at once, so as not to show which of them fails.
;
; OBSTACLE: it would show which of the tests fails, and the data may be secret

target triple = "x86_64-unknown-linux-gnu"

define i1 @f(ptr %a, ptr %b, ptr %key) #0 {
entry:
  %a0 = load i8, ptr %a
  %b0 = load i8, ptr %b
  %same0 = icmp eq i8 %a0, %b0
  br i1 %same0, label %second, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
second:
  %a1.at = getelementptr inbounds i8, ptr %a, i64 1
  %b1.at = getelementptr inbounds i8, ptr %b, i64 1
  %a1 = load i8, ptr %a1.at
  %b1 = load i8, ptr %b1.at
  %same1 = icmp eq i8 %a1, %b1
  %k = load i8, ptr %key, !hotpave.secret !{}
  %small = icmp ult i8 %k, 9
  %both = and i1 %same1, %small
  br i1 %both, label %equal, label %differ, !prof !{!"branch_weights", i32 9, i32 1}
equal:
  ret i1 true
differ:
  ret i1 false
}

attributes #0 = { "target-features"="+sse2" }
