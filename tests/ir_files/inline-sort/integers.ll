; The call gets a merge sort of its own, which calls the comparator directly. The library's qsort stays for
; when that sort declines.

target triple = "x86_64-unknown-linux-gnu"

declare void @qsort(ptr, i64, i64, ptr)

define void @f(ptr %array, i64 %n) #0 {
entry:
  call void @qsort(ptr %array, i64 %n, i64 4, ptr @compare)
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

; CHECK: [[DONE:%.+]] = call i1 @hotpave.fast_qsort
; CHECK: br i1 [[DONE]], label %library.done, label %library{{(,|$)}}
; CHECK: library:
; CHECK-NEXT: call void @qsort(

; The comparator may now be inlined, and must still wrap as it did.
; CHECK: %order = sub i32 %x, %y
; CHECK: call i32 @compare(
