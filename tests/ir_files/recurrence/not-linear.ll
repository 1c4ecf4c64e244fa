; The FNV hash mixes xor with multiplication, which is linear neither in words nor in bits.
;
; OBSTACLE: a value that the loop carries passes through xor, which is not linear

target triple = "x86_64-unknown-linux-gnu"

define i32 @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %s = phi i32 [ 0, %entry ], [ %s.next, %loop ]
  %x.at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %x.at
  %mixed = xor i32 %s, %x
  %s.next = mul i32 %mixed, 16777619
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop, !prof !{!"branch_weights", i32 1, i32 999}
exit:
  ret i32 %s.next
}
