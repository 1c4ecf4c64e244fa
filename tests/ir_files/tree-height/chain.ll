; A chain of three additions becomes a tree of height two, and loses its promises not to overflow.

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d) {
entry:
  %ab = add nsw i32 %a, %b
  %abc = add nsw i32 %ab, %c
  %abcd = add nsw i32 %abc, %d
  ret i32 %abcd
}

; CHECK: [[LEFT:%.+]] = add i32 %a, %b
; CHECK-NEXT: [[RIGHT:%.+]] = add i32 %c, %d
; CHECK-NEXT: [[SUM:%.+]] = add i32 [[LEFT]], [[RIGHT]]
; CHECK-NEXT: ret i32 [[SUM]]
