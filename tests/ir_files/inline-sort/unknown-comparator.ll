; The comparator is an argument.
;
; OBSTACLE: its comparator is not known

target triple = "x86_64-unknown-linux-gnu"

declare void @qsort(ptr, i64, i64, ptr)

define void @f(ptr %array, i64 %n, ptr %compare) #0 {
entry:
  call void @qsort(ptr %array, i64 %n, i64 4, ptr %compare)
  ret void
}

attributes #0 = { "target-features"="+sse2" }
