/* Writes numbers as printf does, with integer arithmetic alone. Each writer returns where its text ends, or null
   for a number that it cannot be sure of. */
#include "fives.h"

enum { MOST_DIGITS = 19 };

#define ROW(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
static const char PAIRS[] =
    ROW("0") ROW("1") ROW("2") ROW("3") ROW("4") ROW("5") ROW("6") ROW("7") ROW("8") ROW("9");

HELPER uint64_t ten_to(int power) { return FIVES[power] << power; }
HELPER int bits_of(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

HELPER char *write_decimal(char *at, uint64_t value, int fewest) {
    int count = bits_of(value) * 1233 >> 12; /* 1233 / 4096 is about log10(2). */
    count += value >= ten_to(count);
    char *end = at + (count > fewest ? count : fewest), *next = end;
    for (; next - at > 1; value /= 100) __builtin_memcpy(next -= 2, PAIRS + value % 100 * 2, 2);
    if (next > at) *at = '0' + value;
    return end;
}

HELPER char *write_bits(char *at, uint64_t value, int fewest, int bits, const char *digits) {
    int count = (bits_of(value) + bits - 1) / bits;
    char *end = at + (count > fewest ? count : fewest);
    for (char *next = end; next > at; value >>= bits) *--next = digits[value & ((1 << bits) - 1)];
    return end;
}

/* The number significand * 2^exponent, with a significand of 53 bits or 0. */
typedef struct {
    uint64_t significand;
    int exponent;
} Binary;

/* Rounds number * 10^power to an integer, ties to even. */
static bool scale(uint64_t *result, Binary number, int power) {
    REQUIRE(-MOST_FIVES <= power && power <= MOST_FIVES);
    int shift = number.exponent + power, up = shift > 0 ? shift : 0, down = up - shift;
    Wide whole, rest, divisor;
    if (power >= 0) {
        whole = (Wide)number.significand * FIVES[power];
        REQUIRE(!up || (up < 64 && !(whole >> 64)));
        /* The product has at most 116 bits, so any longer shift gives the same. */
        down = down < 120 ? down : 120;
        divisor = (Wide)1 << down;
        rest = whole & (divisor - 1);
        whole = whole << up >> down;
    } else {
        REQUIRE(up < 64 && down < 64);
        Wide dividend = (Wide)number.significand << up;
        divisor = (Wide)FIVES[-power] << down;
        REQUIRE(dividend >> down >> 64 < FIVES[-power]);
        whole = divide(dividend >> down, FIVES[-power]);
        rest = dividend - whole * divisor;
    }
    whole += 2 * rest + (whole & 1) > divisor;
    *result = whole;
    return !(whole >> 64);
}

/* Writes value / 10^decimals. */
static char *write_with_point(char *at, uint64_t value, int decimals, bool trims_zeros) {
    uint64_t whole = decimals > MOST_DIGITS ? 0 : value / ten_to(decimals);
    uint64_t fraction = whole ? value - whole * ten_to(decimals) : value;
    at = write_decimal(at, whole, 1);
    if (!decimals || (trims_zeros && !fraction)) return at;
    *at = '.';
    at = write_decimal(at + 1, fraction, decimals);
    while (trims_zeros && at[-1] == '0') at--;
    return at;
}

/* `conversion` is one of "feEgG". The sign is the caller's. */
static char *write_double(char *at, uint64_t bits, char conversion, int precision) {
    int biased = bits >> 52 & 0x7ff;
    bool is_zero = !(bits << 1);
    REQUIRE(biased != 0x7ff && (biased || is_zero));
    Binary number = {is_zero ? 0 : (bits & ((1ull << 52) - 1)) | 1ull << 52, is_zero ? 0 : biased - 1075};
    uint64_t value;
    if (conversion == 'f') return scale(&value, number, precision) ? write_with_point(at, value, precision, false) : 0;

    bool is_general = (conversion | 0x20) == 'g';
    int decimals = precision - (is_general && precision);
    REQUIRE(decimals < MOST_DIGITS - 1);
    /* This is floor(log10(2^n)) for every exponent of a double, and so never too large. */
    int power = is_zero ? 0 : (biased - 1023) * 78913 >> 18;
    for (;; power++) {
        REQUIRE(scale(&value, number, decimals - power));
        if (value < ten_to(decimals + 1)) break;
    }
    if (is_general && -4 <= power && power <= decimals) return write_with_point(at, value, decimals - power, true);
    at = write_with_point(at, value, decimals, is_general);
    *at++ = conversion & 0x20 ? 'e' : 'E';
    *at++ = power < 0 ? '-' : '+';
    return write_decimal(at, power < 0 ? -power : power, 2);
}
