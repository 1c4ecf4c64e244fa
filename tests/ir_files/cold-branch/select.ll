; The profile says that the select nearly always takes its second arm, which so becomes the usual path.
;
; PROFILE: {"control": {"branches": {"%s.next": {"runs": 1000, "taken": 1, "mispredicted": 1}}}}

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %sum = add i32 %s, %x
  %full = icmp ugt i32 %sum, 9999
  %s.next = select i1 %full, i32 %x, i32 %sum
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}

; CHECK: freeze i1 %full
; CHECK-NOT: select
; CHECK: loop.usual:
; CHECK-NEXT: phi i32 [ %sum, %loop ], [ {{.*}}, %loop.rare ]
; CHECK: loop.rare:
; CHECK-NEXT: asm "", {{.*}}%x
