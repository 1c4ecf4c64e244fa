; With AVX-512, a short memcpy of any length is one masked load and one masked store.
;
; LEVEL: x86-64-v4

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %to, ptr %from, i64 %n) #0 {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %n, i1 false)
  ret void
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: icmp ule i64 %n, 64
; CHECK: [[BYTES:%.+]] = call <64 x i8> @llvm.masked.load.v64i8.p0(ptr {{.*}}%from,
; CHECK-NEXT: @llvm.masked.store.v64i8.p0(<64 x i8> [[BYTES]], ptr {{.*}}%to,
; CHECK: entry.long:
; CHECK-NEXT: @llvm.memcpy
