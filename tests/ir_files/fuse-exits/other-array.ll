; Tests of %a and %b take turns, but nothing shows that %b can be read until the first test of %a has passed.
;
; OBSTACLE: a later test reads memory that is not beside anything that the first test reads

target triple = "x86_64-unknown-linux-gnu"

define i1 @f(ptr %a, ptr %b) #0 {
entry:
  %a0 = load i8, ptr %a
  %more.a0 = icmp ne i8 %a0, 0
  br i1 %more.a0, label %rest, label %short
rest:
  %a1.at = getelementptr inbounds i8, ptr %a, i64 1
  %b1.at = getelementptr inbounds i8, ptr %b, i64 1
  %b0 = load i8, ptr %b
  %a1 = load i8, ptr %a1.at
  %b1 = load i8, ptr %b1.at
  %more.b0 = icmp ne i8 %b0, 0
  %more.a1 = icmp ne i8 %a1, 0
  %more.b1 = icmp ne i8 %b1, 0
  %two = and i1 %more.b0, %more.a1
  %all = and i1 %two, %more.b1
  br i1 %all, label %long, label %short
long:
  ret i1 true
short:
  ret i1 false
}

attributes #0 = { "target-features"="+sse2" }
