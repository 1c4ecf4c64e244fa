/* Fast paths for strtol, strtod and the scanf family. */
#include "glibc.h"
#include "readers.h"

enum { MOST_ASSIGNMENTS = 16 };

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

HELPER bool convert_real(uint64_t *bits, const char *text, const char **rest, bool is_double) {
    bool was_rounded = false;
    REQUIRE(ends_at(read_real(skip_spaces(text, 0), 0, bits, is_double, &was_rounded), rest));
    raise_inexact_if(was_rounded);
    return true;
}

APART try_strtod(uint64_t *bits, const char *text, const char **rest) { return convert_real(bits, text, rest, true); }

INLINE try_atof(uint64_t *bits, const char *text) { return try_strtod(bits, text, 0); }

APART try_strtof(uint32_t *bits, const char *text, const char **rest) {
    uint64_t wide = 0;
    bool done = convert_real(&wide, text, rest, false);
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
    if (each->word) copy(each->to, each->word, each->size - 1), each->to[each->size - 1] = 0;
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
    bool was_rounded = false;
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
            at = read_real(at, end, &next->value, is_long, &was_rounded);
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
            /* If the text ends in the spaces before it, glibc clears errno when it looks for more. */
            REQUIRE(peek(at, end) || !*format);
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
    raise_inexact_if(was_rounded);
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

BOTH_FORMS(scanf, false, from_stream(result, stdin, format, &arguments))
BOTH_FORMS(fscanf, false, from_stream(result, stream, format, &arguments), Stream *stream)
BOTH_FORMS(sscanf, false, from_string(result, text, format, &arguments), const char *text)
