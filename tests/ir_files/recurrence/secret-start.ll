; A guard would have to test that the secret start is below the modulus.
;
; OBSTACLE: its guard would branch on data that the source may keep secret on purpose

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n, i32 "hotpave.secret" %key) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ %key, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %byte = zext i8 %x to i32
  %times = mul i32 %s, 31
  %sum = add i32 %times, %byte
  %s.next = urem i32 %sum, 65521
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}
