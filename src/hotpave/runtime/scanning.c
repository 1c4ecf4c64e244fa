/* Fast paths for reading short decimal numbers: strtol, strtod and the scanf family.

   Each reader returns where its text ends, or null for text that it leaves to the library. It looks at nothing
   from `end` on. For a C string, `end` is null. */
#include "glibc.h"

#include "fives.h"

enum { MOST_ASSIGNMENTS = 16 };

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

/* The bits of the float or double that is nearest to value * 10^power. Neither can be subnormal. */
HELPER uint64_t nearest(uint64_t value, int power, int precision, int bias) {
    Wide exact;
    bool is_inexact = false;
    int exponent = power;
    if (power >= 0) {
        exact = (Wide)value * FIVES[power];
    } else {
        uint64_t divisor = FIVES[-power];
        int shift = __builtin_clzll(value) + 63 - __builtin_clzll(divisor);
        Wide dividend = (Wide)value << shift;
        exact = (uint64_t)(dividend / divisor); /* It has 63 or 64 bits. */
        is_inexact = (uint64_t)dividend != (uint64_t)exact * divisor;
        exponent -= shift;
    }
    int zeros = exact >> 64 ? __builtin_clzll(exact >> 64) : 64 + __builtin_clzll(exact);
    exact <<= zeros;
    uint64_t top = exact >> 64, significand = top >> (64 - precision);
    uint64_t rest = top << precision | is_inexact | ((uint64_t)exact != 0) | (significand & 1);
    /* The significand's leading bit adds one to the exponent, and so may rounding. */
    return ((uint64_t)(exponent + 126 - zeros + bias) << (precision - 1)) + significand + (rest > 1ull << 63);
}

HELPER const char *read_real(const char *at, const char *end, uint64_t *bits, bool is_double) {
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
    *bits = !value ? 0 : is_double ? nearest(value, power, 53, 1023) : nearest(value, power, 24, 127);
    REQUIRE(is_double || *bits < 0x7f800000);
    *bits |= (uint64_t)is_negative << (is_double ? 63 : 31);
    return at;
}

HELPER bool ends_at(const char *at, const char **rest) {
    if (at && rest) *rest = at;
    return at;
}

/* Also for the unsigned functions, which negate in the same way. */
INLINE try_strtol(uint64_t *result, const char *text, const char **rest, int base) {
    REQUIRE(base == 10 || base == 0);
    return ends_at(read_integer(skip_spaces(text, 0), 0, result, base == 0), rest);
}

INLINE try_atol(uint64_t *result, const char *text) { return try_strtol(result, text, 0, 10); }

INLINE try_atoi(int *result, const char *text) {
    uint64_t value = 0;
    bool done = try_atol(&value, text);
    *result = value;
    return done;
}

APART try_strtod(uint64_t *bits, const char *text, const char **rest) {
    return ends_at(read_real(skip_spaces(text, 0), 0, bits, true), rest);
}

INLINE try_atof(uint64_t *bits, const char *text) { return try_strtod(bits, text, 0); }

APART try_strtof(uint32_t *bits, const char *text, const char **rest) {
    uint64_t wide = 0;
    bool done = ends_at(read_real(skip_spaces(text, 0), 0, &wide, false), rest);
    *bits = wide;
    return done;
}

typedef struct {
    char *to;
    const char *word; /* Or else `value` is assigned. */
    uint64_t value;
    size_t size;
} Assignment;

HELPER const char *read_word(const char *at, const char *end, uint64_t width, Assignment *assignment) {
    assignment->word = at;
    for (width -= !width; width && peek(at, end) - '!' < 95; width--) at++;
    REQUIRE(at > assignment->word && (!width || is_space(peek(at, end)) || (!end && !*at)));
    assignment->size = at - assignment->word + 1;
    return at;
}

HELPER void assign(const Assignment *each) {
    if (each->word) __builtin_memcpy(each->to, each->word, each->size - 1), each->to[each->size - 1] = 0;
    else if (each->size == 4) __builtin_memcpy(each->to, &each->value, 4);
    else if (each->size == 8) __builtin_memcpy(each->to, &each->value, 8);
    else if (each->size == 2) __builtin_memcpy(each->to, &each->value, 2);
    else *each->to = each->value;
}

/* Assigns only once the whole format has matched. */
HELPER const char *scan(int *result, const char *start, const char *end, const char *format, va_list *arguments) {
    Assignment assignments[MOST_ASSIGNMENTS], *next = assignments;
    const char *at = start;
    int count = 0;
    for (unsigned char directive; (directive = *format++);) {
        if (is_space(directive)) {
            at = skip_spaces(at, end);
            REQUIRE(peek(at, end) < 0x80);
            continue;
        }
        if (directive != '%') {
            REQUIRE(directive < 0x80 && peek(at++, end) == directive);
            continue;
        }
        REQUIRE(next < assignments + MOST_ASSIGNMENTS);
        bool is_skipped = *format == '*';
        uint64_t width = 0;
        const char *modifier = read_digits(format += is_skipped, 0, &width);
        REQUIRE(modifier - format < 9);
        format = modifier;
        *next = (Assignment){.size = 4};
        if (*format == 'l') next->size = 8, format += 1 + (format[1] == 'l');
        else if (*format == 'z') next->size = 8, format++;
        else if (*format == 'h') next->size = 2, format++;
        bool is_plain = format == modifier, is_long = format == modifier + 1 && *modifier == 'l';
        char conversion = *format++;
        REQUIRE(!width || conversion == 's');
        if (conversion != 'c' && conversion != 'n') at = skip_spaces(at, end);
        switch (conversion) {
        case 'd': case 'u': case 'i':
            at = read_integer(at, end, &next->value, conversion == 'i');
            break;
        case 'f': case 'e': case 'g':
            REQUIRE(is_plain || is_long);
            at = read_real(at, end, &next->value, is_long);
            break;
        case 's':
            REQUIRE(is_plain);
            at = read_word(at, end, width, next);
            break;
        case 'c':
            REQUIRE(is_plain && (next->value = peek(at++, end)));
            next->size = 1;
            break;
        case 'n':
            next->value = at - start;
            break;
        default: return 0;
        }
        REQUIRE(at);
        if (!is_skipped) next++->to = va_arg(*arguments, char *), count += conversion != 'n';
    }
    /* The library looks one byte further, and might refill the buffer for that. */
    REQUIRE(at != end);
    for (Assignment *each = assignments; each < next; each++)
        REQUIRE(each->to && ((uintptr_t)each->to > (uintptr_t)at || (uintptr_t)each->to + each->size <= (uintptr_t)start));
    for (Assignment *each = assignments; each < next; each++) assign(each);
    *result = count;
    return at;
}

static APART from_string(int *result, const char *text, const char *format, va_list *arguments) {
    return scan(result, text, 0, format, arguments);
}

static APART from_stream(int *result, Stream *stream, const char *format, va_list *arguments) {
    stream = escaped(stream);
    REQUIRE(bytes_in(stream) > 0 && stream->read_end);
    const char *rest = scan(result, stream->read_at, stream->read_end, format, arguments);
    if (rest) stream->read_at = (char *)rest;
    return rest;
}

BOTH_FORMS(scanf, from_stream(result, stdin, format, &arguments))
BOTH_FORMS(fscanf, from_stream(result, stream, format, &arguments), Stream *stream)
BOTH_FORMS(sscanf, from_string(result, text, format, &arguments), const char *text)
