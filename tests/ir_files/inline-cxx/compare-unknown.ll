; A std::string is compared with a text that is known only at run time.
;
; OBSTACLE: it compares with something other than a short constant

target triple = "x86_64-unknown-linux-gnu"

declare i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr, ptr)

define i1 @f(ptr %string, ptr %text) #0 {
entry:
  %result = call i32 @_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc(ptr %string, ptr %text)
  %equal = icmp eq i32 %result, 0
  ret i1 %equal
}

attributes #0 = { "target-features"="+sse2" }
