; `string == "if"` becomes a test of the length, and then of the two bytes.

target triple = "x86_64-unknown-linux-gnu"

@word = private constant [3 x i8] c"if\00"

declare i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr, ptr)

define i1 @f(ptr %string) #0 {
entry:
  %result = call i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr %string, ptr @word)
  %equal = icmp eq i32 %result, 0
  ret i1 %equal
}

attributes #0 = { "target-features"="+sse2" }

; CHECK: icmp ne i64 {{.*}}, 2
; CHECK: string.same_length:
; CHECK: load i16
; CHECK: icmp ne i16 {{.*}}, 26217
