/* Copies bytes without a call of memcpy, which would make the binary need glibc 2.14. */
#pragma once
#include <stddef.h>

/* LLVM makes a memcpy of a memmove whose operands it can tell apart. */
static inline __attribute__((always_inline)) void copy(void *to, const void *from, size_t size) {
    __asm__("" : "+r"(to), "+r"(from));
    __builtin_memmove(to, from, size);
}
