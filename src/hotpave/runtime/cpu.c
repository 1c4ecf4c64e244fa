/* Finds the x86-64 level that the CPU and the kernel support: 0 for the baseline, up to 3 for x86-64-v4.
   Code that runs before this constructor sees 0, which is right on every CPU. */
#include <cpuid.h>

unsigned char hotpave_cpu_level;

/* Verification lowers the last character in a copy of the binary, to run the narrower clones too. */
static const volatile char cap[] = "hotpave cpu level cap 3";

#define ALL(word, bits) (((word) & (bits)) == (bits))

static unsigned char supported_level(void) {
    unsigned a, b, c, d, basic, extended, structured;
    if (!__get_cpuid(1, &a, &b, &basic, &d) || !__get_cpuid(0x80000001, &a, &b, &extended, &d)) return 0;
    if (!ALL(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
        !ALL(extended, bit_LAHF_LM))
        return 0;
    if (!ALL(basic, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_XSAVE | bit_OSXSAVE) ||
        !ALL(extended, bit_LZCNT) || !__get_cpuid_count(7, 0, &a, &structured, &c, &d))
        return 1;
    /* XCR0 says which registers the kernel saves: SSE and AVX, then the three parts of AVX-512. */
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!ALL(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !ALL(saved, 0x06)) return 1;
    if (!ALL(structured, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL) ||
        !ALL(saved, 0xe0))
        return 2;
    return 3;
}

#pragma clang diagnostic ignored "-Wprio-ctor-dtor"
__attribute__((constructor(2))) static void find_cpu_level(void) {
    unsigned char level = supported_level(), limit = cap[sizeof cap - 2] - '0';
    hotpave_cpu_level = level < limit ? level : limit;
}
