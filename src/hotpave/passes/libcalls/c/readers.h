/* Reads short decimal numbers, with integer arithmetic alone.

   Each reader returns where its text ends, or null for text that it leaves to the library. It looks at nothing
   from `end` on. For a C string, `end` is null. */
#include "fives.h"

HELPER unsigned peek(const char *at, const char *end) { return end && at == end ? 0 : (unsigned char)*at; }
HELPER bool is_space(unsigned byte) { return byte == ' ' || byte - '\t' < 5; }

/* A locale may have further spaces, but none in ASCII. */
HELPER const char *skip_spaces(const char *at, const char *end) {
    while (is_space(peek(at, end))) at++;
    return at;
}

HELPER const char *read_sign(const char *at, const char *end, bool *is_negative) {
    *is_negative = peek(at, end) == '-';
    return at + (*is_negative || peek(at, end) == '+');
}

/* Appends to `value`, which wraps around. */
HELPER const char *read_digits(const char *at, const char *end, uint64_t *value) {
    for (unsigned digit; (digit = peek(at, end) - '0') < 10; at++) *value = *value * 10 + digit;
    return at;
}

HELPER const char *read_integer(const char *at, const char *end, uint64_t *result, bool may_be_octal) {
    bool is_negative;
    uint64_t value = 0;
    const char *digits = read_sign(at, end, &is_negative);
    at = read_digits(digits, end, &value);
    REQUIRE(at > digits && at - digits <= 18 && !(may_be_octal && *digits == '0'));
    *result = is_negative ? -value : value;
    return at;
}

/* The library raises the inexact exception for a number that it has to round. So does a fast path, once it is
   certain to do the whole job. */
HELPER void raise_inexact_if(bool was_rounded) {
    if (!was_rounded) return;
    volatile float tiny = 0x1p-100f;
    tiny += 1;
}

/* The bits of the float or double that is nearest to value * 10^power. Neither can be subnormal. */
HELPER uint64_t nearest(uint64_t value, int power, int precision, int bias, bool *was_rounded) {
    Wide exact;
    bool is_inexact = false;
    int exponent = power;
    if (power >= 0) {
        exact = (Wide)value * FIVES[power];
    } else {
        uint64_t divisor = FIVES[-power];
        int shift = __builtin_clzll(value) + 63 - __builtin_clzll(divisor);
        Wide dividend = (Wide)value << shift;
        exact = divide(dividend, divisor); /* It has 63 or 64 bits. */
        is_inexact = (uint64_t)dividend != (uint64_t)exact * divisor;
        exponent -= shift;
    }
    int zeros = exact >> 64 ? __builtin_clzll(exact >> 64) : 64 + __builtin_clzll(exact);
    exact <<= zeros;
    uint64_t top = exact >> 64, significand = top >> (64 - precision);
    uint64_t rest = top << precision | is_inexact | ((uint64_t)exact != 0);
    *was_rounded |= rest != 0;
    rest |= significand & 1;
    /* The significand's leading bit adds one to the exponent, and so may rounding. */
    return ((uint64_t)(exponent + 126 - zeros + bias) << (precision - 1)) + significand + (rest > 1ull << 63);
}

/* Sets `was_rounded` if the number is not exact, and else leaves it. */
HELPER const char *read_real(const char *at, const char *end, uint64_t *bits, bool is_double, bool *was_rounded) {
    bool is_negative;
    uint64_t value = 0;
    const char *first = read_sign(at, end, &is_negative);
    at = read_digits(first, end, &value);
    ptrdiff_t count = at - first, power = 0;
    if (peek(at, end) == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &value);
        power = fraction - at, count -= power;
    }
    REQUIRE(count);
    for (; count > 19 && (*first == '0' || *first == '.'); first++) count -= *first == '0';
    if ((peek(at, end) | 0x20) == 'e') {
        uint64_t written;
        REQUIRE(at = read_integer(at + 1, end, &written, false));
        power += written;
    }
    REQUIRE(count <= 19 && -MOST_FIVES <= power && power <= MOST_FIVES && (peek(at, end) | 0x20) != 'x');
    REQUIRE(has_plain_decimals());
    *bits = value ? nearest(value, power, is_double ? 53 : 24, is_double ? 1023 : 127, was_rounded) : 0;
    REQUIRE(is_double || *bits < 0x7f800000);
    *bits |= (uint64_t)is_negative << (is_double ? 63 : 31);
    return at;
}
