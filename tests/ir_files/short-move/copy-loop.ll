; A short copy whose arrays lie far enough apart takes a few wide moves. Any other runs the loop.
;
; PARAMETERS: limit=16

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %out.at = getelementptr inbounds i8, ptr %out, i64 %i
  store i8 %x, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 9}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: icmp ult i64 {{.*}}, 16
; CHECK: br i1 {{.*}}, label %entry.long
; CHECK-COUNT-2: ptrtoint
; CHECK: br i1 {{.*}}, label %entry.long
; CHECK: load <16 x i8>
; CHECK: store <16 x i8>
; CHECK: move.by4:
; CHECK-NOT: store
; CHECK-COUNT-4: load i32
; CHECK-COUNT-4: store i32
; CHECK: entry.long:
; CHECK-NEXT: br label %loop
