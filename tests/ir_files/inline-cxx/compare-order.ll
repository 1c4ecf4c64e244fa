; The result of std::string::compare is returned, and the fast path knows only whether it is 0.
;
; OBSTACLE: it asks for more than equality

target triple = "x86_64-unknown-linux-gnu"

@word = private constant [3 x i8] c"if\00"

declare i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr, ptr)

define i32 @f(ptr %string) #0 {
entry:
  %result = call i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr %string, ptr @word)
  ret i32 %result
}

attributes #0 = { "target-features"="+sse2" }
