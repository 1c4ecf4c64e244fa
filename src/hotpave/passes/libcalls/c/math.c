/* Fast paths for functions of libm whose results are exact, and so the same in every library.

   They work on the bits, so they raise no floating-point exception and do not depend on the rounding mode. Each
   says no where the library might set errno or raise something. */
#include <stdbool.h>
#include <stdint.h>

#define INLINE __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

enum { FRACTION_BITS = 52, SPARE_BITS = 11, BIAS = 1023, INFINITE = 2047 };
static const uint64_t SIGN = 1ULL << 63, HIDDEN_ONE = 1ULL << FRACTION_BITS;

typedef union {
    double value;
    uint64_t bits;
} Double;

static INLINE uint64_t bits_of(double value) { return (Double){.value = value}.bits; }
static INLINE double from_bits(uint64_t bits) { return (Double){.bits = bits}.value; }
static INLINE int exponent_of(uint64_t bits) { return bits >> FRACTION_BITS & INFINITE; }
static INLINE uint64_t significand_of(uint64_t bits) { return (bits & (HIDDEN_ONE - 1)) | HIDDEN_ONE; }
static INLINE bool is_normal(int64_t exponent) { return (uint64_t)(exponent - 1) < INFINITE - 1; }

/* The significands are brought to one scale, by shifting x's up and dropping zeros from y's, and divided. */
INLINE bool fast_fmod(double *result, double x, double y) {
    uint64_t sign = bits_of(x) & SIGN, dividend = bits_of(x) & ~SIGN, divisor = bits_of(y) & ~SIGN;
    int high = exponent_of(dividend), low = exponent_of(divisor);
    if (!USUALLY(high < INFINITE && low > FRACTION_BITS && low < INFINITE)) return false;
    if (dividend < divisor) {
        *result = x;
        return true;
    }
    int up = high - low < SPARE_BITS ? high - low : SPARE_BITS, down = high - low - up;
    if (!USUALLY(down <= __builtin_ctzll(significand_of(divisor)))) return false;
    int64_t rest = (significand_of(dividend) << up) % (significand_of(divisor) >> down);
    *result = rest * from_bits(sign | (uint64_t)(low + down - FRACTION_BITS) << FRACTION_BITS);
    return true;
}

/* Widening a subnormal number may flush it, and narrowing to one may underflow. */
INLINE bool fast_fmodf(float *result, float x, float y) {
    enum { SINGLE_FRACTION_BITS = 23, SINGLE_INFINITE = 255 };
    union {
        float value;
        uint32_t bits;
    } dividend = {x}, divisor = {y};
    int high = dividend.bits >> SINGLE_FRACTION_BITS & SINGLE_INFINITE;
    int low = divisor.bits >> SINGLE_FRACTION_BITS & SINGLE_INFINITE;
    double rest;
    if (!USUALLY((high || !(dividend.bits << 1)) && low > SINGLE_FRACTION_BITS && fast_fmod(&rest, x, y))) return false;
    *result = rest;
    return true;
}

INLINE bool fast_lround(int64_t *result, double x) {
    uint64_t bits = bits_of(x);
    int below_half = BIAS + FRACTION_BITS - 1 - exponent_of(bits);
    if (!USUALLY(below_half >= 0)) return false;
    int64_t magnitude = ((significand_of(bits) >> (below_half < 63 ? below_half : 63)) + 1) >> 1;
    int64_t negative = (int64_t)bits >> 63;
    *result = (magnitude ^ negative) - negative;
    return true;
}

INLINE bool fast_lroundf(int64_t *result, float x) { return fast_lround(result, x); }

/* These two are the library's own instructions. They are volatile, since they read the rounding mode. */
INLINE bool fast_lrint(int64_t *result, double x) {
#ifdef __x86_64__
    __asm__ volatile(VEX "cvtsd2si %1, %0" : "=r"(*result) : "x"(x));
#else
    __asm__ volatile("frintx %d1, %d1\n\tfcvtzs %0, %d1" : "=r"(*result), "+w"(x));
#endif
    return true;
}

INLINE bool fast_lrintf(int64_t *result, float x) {
#ifdef __x86_64__
    __asm__ volatile(VEX "cvtss2si %1, %0" : "=r"(*result) : "x"(x));
#else
    __asm__ volatile("frintx %s1, %s1\n\tfcvtzs %0, %s1" : "=r"(*result), "+w"(x));
#endif
    return true;
}

INLINE bool fast_ldexp(double *result, double x, int power) {
    int64_t exponent = exponent_of(bits_of(x));
    *result = from_bits(bits_of(x) + ((uint64_t)power << FRACTION_BITS));
    return USUALLY(is_normal(exponent) && is_normal(exponent + power));
}

INLINE bool fast_frexp(double *result, double x, int *power) {
    int exponent = exponent_of(bits_of(x));
    if (!USUALLY(is_normal(exponent))) return false;
    *power = exponent - (BIAS - 1);
    *result = from_bits(bits_of(x) - ((uint64_t)*power << FRACTION_BITS));
    return true;
}
