; No pass touches a function that depends on the floating-point environment.
;
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d) #0 {
entry:
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  %abcd = add i32 %abc, %d
  ret i32 %abcd
}

attributes #0 = { strictfp }
