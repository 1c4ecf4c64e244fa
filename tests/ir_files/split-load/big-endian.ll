; The pieces would be put together in little-endian order.
;
; PROFILE: {"forwarding": {"%pair": {"runs": 100, "blocked": 90, "edges": {"4": 90}}}}
; RECIPE: {"sites": [%pair], "at": [4]}
; OBSTACLE: (not reported)

target triple = "aarch64_be-unknown-linux-gnu"

define i64 @f(ptr %from, i32 %tag) {
entry:
  store i32 %tag, ptr %from
  %pair = load i64, ptr %from
  ret i64 %pair
}
