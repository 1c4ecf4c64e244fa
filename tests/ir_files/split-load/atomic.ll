; Two loads could see halves of different values.
;
; PROFILE: {"forwarding": {"%pair": {"runs": 100, "blocked": 90, "edges": {"4": 90}}}}
; RECIPE: {"sites": [%pair], "at": [4]}
; OBSTACLE: (not reported)

target triple = "x86_64-unknown-linux-gnu"

define i64 @f(ptr %from, i32 %tag) {
entry:
  store i32 %tag, ptr %from
  %pair = load atomic i64, ptr %from unordered, align 8
  ret i64 %pair
}
