; The copy was seen to wait for stores that meet at its fourth byte, so it is read in two pieces.
;
; PROFILE: {"forwarding": {"%pair": {"runs": 100, "blocked": 90, "edges": {"4": 90}}}}

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %to, ptr %from, i32 %tag) {
entry:
  store i32 %tag, ptr %from
  %pair = load i64, ptr %from
  store i64 %pair, ptr %to
  ret void
}

; CHECK-NOT: load i64
; CHECK: load i32
; CHECK: [[UPPER:%.+]] = getelementptr i8, ptr %from, i64 4
; CHECK-NEXT: load i32, ptr [[UPPER]]
; CHECK: shl i64 {{.*}}, 32
; CHECK-NEXT: [[PAIR:%.+]] = or i64
; CHECK-NEXT: store i64 [[PAIR]], ptr %to
