; The function reads through a segment register, which an early load would lose.
;
; OBSTACLE: the function reads from another address space

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, ptr %table, i64 %n) #0 {
entry:
  %local = load i32, ptr addrspace(256) null
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s.next, %loop ]
  %index.at = getelementptr inbounds i64, ptr %a, i64 %i
  %index = load i64, ptr %index.at
  %x.at = getelementptr inbounds i64, ptr %table, i64 %index
  %x = load i64, ptr %x.at
  %s.next = add i64 %s, %x
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %s.next
}

attributes #0 = { "target-features"="+sse2" }
