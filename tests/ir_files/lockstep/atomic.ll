; Each element is read with an atomic load.
;
; OBSTACLE: it has a call, an atomic or a volatile access

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %out, ptr %a, i64 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load atomic i32, ptr %x.at acquire, align 4
  %y = mul i32 %x, %x
  %out.at = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %y, ptr %out.at
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret void
}

attributes #0 = { "target-features"="+sse2" }
