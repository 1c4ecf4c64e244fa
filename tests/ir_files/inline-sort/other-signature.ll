; The program declares qsort with other types than the library does.
;
; OBSTACLE: qsort is declared otherwise than in the C library

target triple = "x86_64-unknown-linux-gnu"

declare void @qsort(ptr, i32, i32, ptr)

define void @f(ptr %array, i32 %n) #0 {
entry:
  call void @qsort(ptr %array, i32 %n, i32 4, ptr @compare)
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
