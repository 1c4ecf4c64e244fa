; On reaching a node, both its children are prefetched.

target triple = "x86_64-unknown-linux-gnu"

define ptr @f(ptr %root, i64 %wanted) #0 {
entry:
  br label %loop
loop:
  %node = phi ptr [ %root, %entry ], [ %child, %loop ]
  %key = load i64, ptr %node, align 8
  %less = icmp slt i64 %wanted, %key
  %side = select i1 %less, i64 8, i64 16
  %link = getelementptr inbounds i8, ptr %node, i64 %side
  %child = load ptr, ptr %link, align 8
  %leaf = icmp eq ptr %child, null
  br i1 %leaf, label %exit, label %loop
exit:
  ret ptr %node
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: %key = load
; CHECK: asm "movq $1, $0"
; CHECK: call void @llvm.prefetch
; CHECK: asm "movq $1, $0"
; CHECK: call void @llvm.prefetch
; CHECK: %child = load
