; If 16 bytes lie in one page and one of them is 0, its place is the length. Otherwise the library is called.

target triple = "x86_64-unknown-linux-gnu"

declare i64 @strlen(ptr)

define i64 @f(ptr %s) #0 {
entry:
  %result = call i64 @strlen(ptr %s)
  ret i64 %result
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: and i32 {{.*}}, 4095
; CHECK-NEXT: icmp ule i32 {{.*}}, 4080
; CHECK: [[BYTES:%.+]] = call <16 x i8> asm "movdqu $1, $0"
; CHECK-NEXT: icmp eq <16 x i8> [[BYTES]], zeroinitializer
; CHECK: @llvm.cttz
; CHECK: library:
; CHECK-NEXT: call i64 @strlen(ptr %s)
