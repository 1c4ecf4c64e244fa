/* Fast paths for the printf family. The text is made on the stack, and copied only once all of it is known. */
#include "digits.h"
#include "glibc.h"

size_t strnlen(const char *text, size_t most);

/* A conversion may begin anywhere before LONGEST, and no number is wider than WIDEST. */
enum { LONGEST = 768, WIDEST = 128, MOST_PRECISION = 64 };

typedef struct {
    uintptr_t destination;
    size_t capacity; /* Of the destination. */
    char bytes[LONGEST + WIDEST];
} Text;

typedef struct {
    bool is_left, has_zeros;
    char plus;
    int width, precision, bits;
    char conversion;
} Field;

/* Programs do print a string into itself. What comes of that is left to the library. */
HELPER void keep_apart(Text *text, const char *source, size_t length) {
    uintptr_t start = (uintptr_t)source, to = text->destination;
    size_t distance = start > to ? start - to : 0;
    if (start + length >= to && distance < text->capacity) text->capacity = distance;
}

HELPER const char *read_amount(const char *format, va_list *arguments, int *amount) {
    if (*format == '*') return *amount = va_arg(*arguments, int), format + 1;
    for (*amount = 0; (unsigned)(*format - '0') < 10 && *amount < LONGEST; format++)
        *amount = *amount * 10 + *format - '0';
    return format;
}

/* Whatever it does not know ends up as the conversion. */
HELPER const char *read_field(const char *format, va_list *arguments, Field *field) {
    *field = (Field){.precision = -1, .bits = 32};
    if (*format <= '9') {
        for (;; format++) {
            if (*format == '-') field->is_left = true;
            else if (*format == '0') field->has_zeros = true;
            else if (*format == '+' || *format == ' ') field->plus = field->plus == '+' ? '+' : *format;
            else break;
        }
        format = read_amount(format, arguments, &field->width);
        if (*format == '.') format = read_amount(format + 1, arguments, &field->precision);
    }
    /* To glibc, "ll" before a floating-point conversion means long double. 65 keeps it apart from "l". */
    if (*format == 'l') field->bits = *++format == 'l' ? format++, 65 : 64;
    else if (*format == 'h') field->bits = *++format == 'h' ? format++, 8 : 16;
    else if (*format == 'z' || *format == 'j' || *format == 't') field->bits = (format++, 65);
    field->conversion = *format;
    return format + 1;
}

HELPER char *write_sign(char *at, bool is_negative, const Field *field) {
    *at = is_negative ? '-' : field->plus;
    return at + (*at != 0);
}

HELPER uint64_t next_integer(va_list *arguments, int bits, bool is_signed) {
    if (bits >= 64) return va_arg(*arguments, uint64_t);
    uint64_t top = (uint64_t)va_arg(*arguments, unsigned) << (64 - bits);
    return is_signed ? (uint64_t)((int64_t)top >> (64 - bits)) : top >> (64 - bits);
}

/* `digits` is where the text begins, after its sign. */
static char *pad(char *start, char *digits, char *end, Field field) {
    size_t missing = field.width - (end - start);
    char *gap = field.is_left ? end : field.has_zeros ? digits : start;
    __builtin_memmove(gap + missing, gap, end - gap);
    __builtin_memset(gap, field.has_zeros && !field.is_left ? '0' : ' ', missing);
    return end + missing;
}

HELPER char *write_field(Text *text, char *at, Field field, va_list *arguments) {
    REQUIRE((unsigned)field.width <= WIDEST && (field.precision <= MOST_PRECISION || field.conversion == 's'));
    char *start = at, *digits = at, conversion = field.conversion;
    int fewest = field.precision < 0 ? 1 : field.precision;
    switch (conversion) {
    case 'd': case 'i': case 'u': {
        uint64_t value = next_integer(arguments, field.bits, conversion != 'u');
        bool is_negative = conversion != 'u' && (int64_t)value < 0;
        if (conversion != 'u') digits = write_sign(at, is_negative, &field);
        at = write_decimal(digits, is_negative ? -value : value, fewest);
        field.has_zeros &= field.precision < 0;
        break;
    }
    case 'x': case 'X': case 'o': {
        uint64_t value = next_integer(arguments, field.bits, false);
        const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
        at = conversion == 'o' ? write_bits(at, value, fewest, 3, alphabet) : write_bits(at, value, fewest, 4, alphabet);
        field.has_zeros &= field.precision < 0;
        break;
    }
    case 'f': case 'e': case 'E': case 'g': case 'G': {
        REQUIRE((field.bits == 32 || field.bits == 64) && has_plain_decimals());
        union { double number; uint64_t bits; } value = {va_arg(*arguments, double)};
        digits = write_sign(at, value.bits >> 63, &field);
        REQUIRE(at = write_double(digits, value.bits, conversion, field.precision < 0 ? 6 : field.precision));
        break;
    }
    case 'c':
        REQUIRE(field.bits == 32 && !field.has_zeros);
        *at++ = va_arg(*arguments, int);
        break;
    case 's': {
        const char *string = va_arg(*arguments, const char *);
        REQUIRE(field.bits == 32 && !field.has_zeros && string);
        size_t room = text->bytes + LONGEST - at, most = (size_t)field.precision < room ? field.precision : room;
        size_t length = strnlen(string, most);
        REQUIRE(length < room);
        keep_apart(text, string, length);
        copy(at, string, length);
        at += length;
        break;
    }
    default: return 0;
    }
    return at - start < field.width ? pad(start, digits, at, field) : at;
}

static APART compose(int *length, Text *text, const char *format, va_list *arguments) {
    const char *first = format;
    char *at = text->bytes;
    for (char next; (next = *format++);) {
        REQUIRE(at < text->bytes + LONGEST);
        if (next != '%' || *format == '%') {
            format += next == '%';
            *at++ = next;
        } else {
            Field field;
            format = read_field(format, arguments, &field);
            REQUIRE(at = write_field(text, at, field, arguments));
        }
    }
    keep_apart(text, first, format - 1 - first);
    *length = at - text->bytes;
    return true;
}

HELPER bool to_stream(int *length, Stream *stream, const char *format, va_list *arguments) {
    stream = escaped(stream);
    Text text;
    text.destination = text.capacity = 0;
    return room_in(stream) > 0 && compose(length, &text, format, arguments) && append(stream, text.bytes, *length);
}

HELPER bool to_string(int *length, char *string, size_t capacity, const char *format, va_list *arguments) {
    Text text;
    text.destination = (uintptr_t)string, text.capacity = capacity;
    REQUIRE(capacity && compose(length, &text, format, arguments) && (size_t)*length < text.capacity);
    copy(string, text.bytes, *length);
    string[*length] = 0;
    return true;
}

/* The checks that a fortified call's `flag` asks for are about %n and %1$, which never get this far. */
BOTH_FORMS(printf, true, to_stream(result, stdout, format, &arguments))
BOTH_FORMS(printf_chk, true, to_stream(result, stdout, format, &arguments), int flag)
BOTH_FORMS(fprintf, true, to_stream(result, stream, format, &arguments), Stream *stream)
BOTH_FORMS(fprintf_chk, true, to_stream(result, stream, format, &arguments), Stream *stream, int flag)
BOTH_FORMS(sprintf, true, to_string(result, string, SIZE_MAX, format, &arguments), char *string)
BOTH_FORMS(sprintf_chk, true, to_string(result, string, size, format, &arguments), char *string, int flag, size_t size)
BOTH_FORMS(snprintf, true, to_string(result, string, size, format, &arguments), char *string, size_t size)
BOTH_FORMS(snprintf_chk, true, size <= capacity && to_string(result, string, size, format, &arguments),
           char *string, size_t size, int flag, size_t capacity)
