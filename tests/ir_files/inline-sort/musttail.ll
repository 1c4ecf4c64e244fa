; Nothing may come between a musttail call and its return.
;
; OBSTACLE: it must remain a tail call

target triple = "x86_64-unknown-linux-gnu"

declare void @qsort(ptr, i64, i64, ptr)

define void @f(ptr %array, i64 %n, i64 %size, ptr %unused) #0 {
entry:
  musttail call void @qsort(ptr %array, i64 %n, i64 4, ptr @compare)
  ret void
}

define internal i32 @compare(ptr %a, ptr %b) nounwind memory(argmem: read) {
entry:
  %x = load i32, ptr %a
  %y = load i32, ptr %b
  %order = sub nsw i32 %x, %y
  ret i32 %order
}

attributes #0 = { "target-features"="+sse2" }
