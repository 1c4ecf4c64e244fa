; The product of two residues of this modulus would not fit 64 bits.
;
; OBSTACLE: the modulus is too large

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %x.at
  %byte = zext i8 %x to i64
  %times = mul i64 %s, 3
  %sum = add i64 %times, %byte
  %s.next = urem i64 %sum, 1099511627791
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i64 %s.next
}
