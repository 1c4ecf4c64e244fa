; The fast path reads __libc_single_threaded, which would keep the binary from starting on an older glibc.
;
; OBSTACLE: testing for a single thread takes glibc 2.32, which this binary does not need so far

target triple = "x86_64-unknown-linux-gnu"

declare i32 @getc(ptr) "hotpave-in-library"="yes"

define i32 @f(ptr %file) #0 {
entry:
  %result = call i32 @getc(ptr %file)
  ret i32 %result
}

attributes #0 = { "hotpave-library"="glibc-before-2.32" }
