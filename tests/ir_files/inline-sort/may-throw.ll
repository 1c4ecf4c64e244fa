; An exception from the comparator would leave the array half merged.
;
; OBSTACLE: its comparator may throw

target triple = "x86_64-unknown-linux-gnu"

declare void @qsort(ptr, i64, i64, ptr)

define void @f(ptr %array, i64 %n) #0 {
entry:
  call void @qsort(ptr %array, i64 %n, i64 4, ptr @compare)
  ret void
}

declare i32 @compare(ptr, ptr)

attributes #0 = { "target-features"="+sse2" }
