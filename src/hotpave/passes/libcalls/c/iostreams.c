/* Fast paths for libstdc++'s std::istream and std::ostream. */
#include "digits.h"
#include "libstdcxx.h"
#include "readers.h"

/* A file's buffer may pass a longer piece straight on. */
enum { LONGEST_PIECE = 1023 };

/* The part of a buffer that may be read or written, and the place that says how far that has come. */
typedef struct {
    char **cursor, *at, *end;
    Settings *settings;
} Window;

HELPER bool has_nothing_to_flush(Channel *channel) {
    Settings *settings = settings_of(channel);
    REQUIRE(!settings->state && !settings->tied && !(settings->flags & UNIT_BUFFER));
    Buffer *buffer = settings->buffer;
    if (!is_synchronized(buffer)) return buffer->methods[SYNC] == file_sync && buffer->write_at == buffer->write_start;
    Stream *stream = buffer->stream;
    /* fflush() also forgets the offset. */
    REQUIRE(__libc_single_threaded && stream->orientation <= 0 && stream->offset == -1);
    return stream->write_at == stream->write_start && stream->read_at == stream->read_end;
}

/* Says yes only where a sentry would have nothing to do but skip spaces. A good stream has a buffer. */
HELPER bool open_window(Window *window, Channel *channel, bool writes) {
    Settings *settings = settings_of(channel);
    REQUIRE(!settings->state && (!settings->tied || has_nothing_to_flush(settings->tied)));
    REQUIRE(!(writes && settings->flags & UNIT_BUFFER));
    Buffer *buffer = settings->buffer;
    char **cursor = writes ? &buffer->write_at : &buffer->read_at;
    if (is_synchronized(buffer)) {
        REQUIRE(writes ? room_in(buffer->stream) : bytes_in(buffer->stream));
        cursor = writes ? &buffer->stream->write_at : &buffer->stream->read_at;
    }
    /* In both kinds of buffer, the end comes right after the cursor. */
    *window = (Window){cursor, cursor[0], cursor[1], settings};
    return window->at < window->end;
}

/* A class of the program's own may want to see every piece. */
HELPER bool moves_pieces_plainly(Buffer *buffer, int method, void *plain, void *of_files) {
    return is_synchronized(buffer) || buffer->methods[method] == plain || buffer->methods[method] == of_files;
}

HELPER bool write_piece(Channel *out, const char *bytes, size_t size, bool is_padded) {
    Window window;
    REQUIRE(open_window(&window, out, true));
    Settings *settings = window.settings;
    REQUIRE(moves_pieces_plainly(settings->buffer, XSPUTN, plain_xsputn, file_xsputn));
    size_t total = is_padded && (size_t)settings->width > size ? settings->width : size;
    REQUIRE(total <= LONGEST_PIECE && total < (size_t)(window.end - window.at));
    char *to = window.at;
    if (__builtin_expect(total > size, 0)) {
        int side = settings->flags & (LEFT | INTERNAL | RIGHT);
        REQUIRE(side != INTERNAL && is_classic(settings));
        __builtin_memset(side == LEFT ? to + size : to, settings->has_fill ? settings->fill : ' ', total - size);
        if (side != LEFT) to += total - size;
    }
    __builtin_memcpy(to, bytes, size);
    *window.cursor = window.at + total;
    if (is_padded) settings->width = 0;
    return true;
}

APART try_insert_text(Channel **result, Channel *out, const char *bytes, size_t size) {
    return *result = out, write_piece(out, bytes, size, true);
}

INLINE try_write(Channel **result, Channel *out, const char *bytes, size_t size) {
    return *result = out, write_piece(out, bytes, size, false);
}

INLINE try_put(Channel **result, Channel *out, char byte) {
    Window window;
    REQUIRE(open_window(&window, out, true));
    *window.cursor = window.at + 1;
    *window.at = byte;
    return *result = out, true;
}

static APART insert_integer(Channel **result, Channel *out, uint64_t value, bool is_negative) {
    Settings *settings = settings_of(out);
    REQUIRE(!(settings->flags & (HEXADECIMAL | OCTAL | SHOW_PLUS)) && is_classic(settings));
    char text[24];
    *text = '-';
    return try_insert_text(result, out, text, write_decimal(text + is_negative, is_negative ? -value : value, 1) - text);
}

INLINE try_insert_int(Channel **result, Channel *out, int value) { return insert_integer(result, out, value, value < 0); }
INLINE try_insert_long(Channel **result, Channel *out, long value) { return insert_integer(result, out, value, value < 0); }
INLINE try_insert_size(Channel **result, Channel *out, size_t value) { return insert_integer(result, out, value, false); }

APART try_insert_double(Channel **result, Channel *out, double number) {
    Settings *settings = settings_of(out);
    int style = settings->flags & (FIXED | SCIENTIFIC | SHOW_POINT | SHOW_PLUS | UPPER_CASE);
    REQUIRE((!style || style == FIXED || style == SCIENTIFIC) && (size_t)settings->precision <= MOST_FIVES);
    REQUIRE(is_classic(settings) && __builtin_flt_rounds() == 1);
    union { double number; uint64_t bits; } value = {number};
    char text[64], conversion = !style ? 'g' : style == FIXED ? 'f' : 'e';
    *text = '-';
    char *end = write_double(text + (value.bits >> 63), value.bits, conversion, settings->precision);
    return end && try_insert_text(result, out, text, end - text);
}

/* At least one byte was read. */
HELPER bool read_up_to(Window *window, const char *rest) {
    *window->cursor = (char *)rest;
    if (is_synchronized(window->settings->buffer)) window->settings->buffer->last_read = (unsigned char)rest[-1];
    return true;
}

INLINE try_peek(int *result, Channel *in) {
    Window window;
    REQUIRE(open_window(&window, in, false));
    *result = (unsigned char)*window.at;
    in->read_count = 0;
    return true;
}

INLINE try_get(int *result, Channel *in) {
    Window window;
    REQUIRE(open_window(&window, in, false));
    *result = (unsigned char)*window.at;
    in->read_count = 1;
    return read_up_to(&window, window.at + 1);
}

INLINE try_get_into(Channel **result, Channel *in, char *to) {
    int byte;
    REQUIRE(try_get(&byte, in));
    *to = byte;
    return *result = in, true;
}

INLINE try_read(Channel **result, Channel *in, char *to, size_t size) {
    Window window;
    REQUIRE(open_window(&window, in, false) && size && size < (size_t)(window.end - window.at));
    REQUIRE(moves_pieces_plainly(window.settings->buffer, XSGETN, plain_xsgetn, file_xsgetn));
    __builtin_memcpy(to, window.at, size);
    in->read_count = size;
    return *result = in, read_up_to(&window, window.at + size);
}

HELPER bool assign(String *string, const char *start, const char *end) {
    REQUIRE((size_t)(end - start) <= capacity_of(string));
    __builtin_memmove(string->bytes, start, string->length = end - start);
    string->bytes[end - start] = 0;
    return true;
}

APART try_read_line(Channel **result, Channel *in, String *line, char delimiter) {
    Window window;
    REQUIRE(open_window(&window, in, false));
    const char *end = __builtin_memchr(window.at, delimiter, window.end - window.at);
    return *result = in, end && assign(line, window.at, end) && read_up_to(&window, end + 1);
}

/* Leaves the window at the first byte that is no space. */
HELPER bool open_field(Window *window, Channel *in) {
    REQUIRE(open_window(window, in, false) && window->settings->flags & SKIP_SPACES && is_classic(window->settings));
    window->at = (char *)skip_spaces(window->at, window->end);
    return window->at < window->end;
}

APART try_extract_char(Channel **result, Channel *in, char *to) {
    Window window;
    REQUIRE(open_field(&window, in));
    *to = *window.at;
    return *result = in, read_up_to(&window, window.at + 1);
}

APART try_extract_word(Channel **result, Channel *in, String *word) {
    Window window;
    REQUIRE(open_field(&window, in) && !window.settings->width);
    const char *end = window.at;
    while (end < window.end && !is_space((unsigned char)*end)) end++;
    return *result = in, end < window.end && assign(word, window.at, end) && read_up_to(&window, end);
}

/* Each type is read as 64 bits, of which it takes the first. The library looks one byte further. */
#define EXTRACTOR(name, type, fits, reader, ...)                                                        \
    APART try_extract_##name(Channel **result, Channel *in, type *to) {                                 \
        Window window;                                                                                  \
        REQUIRE(open_field(&window, in));                                                               \
        REQUIRE((window.settings->flags & (DECIMAL | HEXADECIMAL | OCTAL)) == DECIMAL);                 \
        uint64_t value;                                                                                 \
        bool was_rounded = false;                                                                       \
        const char *end = reader(window.at, window.end, &value, __VA_ARGS__);                           \
        REQUIRE(end && end < window.end && (fits));                                                     \
        raise_inexact_if(was_rounded);                                                                  \
        __builtin_memcpy(to, &value, sizeof *to);                                                       \
        return *result = in, read_up_to(&window, end);                                                  \
    }
EXTRACTOR(int, int, value == (uint64_t)(int)value, read_integer, false)
EXTRACTOR(unsigned, unsigned, value <= UINT32_MAX, read_integer, false)
EXTRACTOR(long, long, true, read_integer, false)
EXTRACTOR(float, float, true, read_real, false, &was_rounded)
EXTRACTOR(double, double, true, read_real, true, &was_rounded)
