; With one thread and a byte in the buffer, getc is not called.

target triple = "x86_64-unknown-linux-gnu"

declare i32 @getc(ptr)

define i32 @f(ptr %file) #0 {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: call i1 @hotpave.is_interposed
; CHECK: [[TRIED:%.+]] = call i1 @hotpave.try_getc
; CHECK: [[DONE:%.+]] = phi i1 [ false, %entry ], [ [[TRIED]],
; CHECK: br i1 [[DONE]], label %library.done, label %library{{(,|$)}}
; CHECK: library:
; CHECK-NEXT: call i32 @getc(ptr %file)
; CHECK: define {{.*}}@hotpave.try_getc
; CHECK: @__libc_single_threaded
