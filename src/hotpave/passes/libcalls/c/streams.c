/* Fast paths that move bytes to and from a stream's buffer. */
#include "glibc.h"

INLINE try_getc(int *result, Stream *stream) {
    stream = escaped(stream);
    REQUIRE(__libc_single_threaded && stream->read_at < stream->read_end);
    *result = (unsigned char)*stream->read_at++;
    return true;
}

INLINE try_putc(int *result, int byte, Stream *stream) {
    stream = escaped(stream);
    REQUIRE(__libc_single_threaded && stream->write_at < stream->write_end);
    *stream->write_at++ = byte;
    *result = (unsigned char)byte;
    return true;
}

INLINE try_getchar(int *result) { return try_getc(result, stdin); }
INLINE try_putchar(int *result, int byte) { return try_putc(result, byte, stdout); }

INLINE try_ungetc(int *result, int byte, Stream *stream) {
    stream = escaped(stream);
    REQUIRE(__libc_single_threaded && stream->read_at > stream->read_start && !(stream->flags & END_SEEN));
    REQUIRE((unsigned char)stream->read_at[-1] == byte);
    stream->read_at--;
    *result = byte;
    return true;
}

HELPER bool test_flag(int *result, Stream *stream, int flag) {
    REQUIRE(__libc_single_threaded);
    *result = (escaped(stream)->flags & flag) != 0;
    return true;
}

INLINE try_feof(int *result, Stream *stream) { return test_flag(result, stream, END_SEEN); }
INLINE try_ferror(int *result, Stream *stream) { return test_flag(result, stream, ERROR_SEEN); }

INLINE try_fwrite(size_t *result, const void *items, size_t size, size_t count, Stream *stream) {
    *result = count;
    REQUIRE(size * count);
    return append(escaped(stream), items, size * count);
}

INLINE try_fputs(int *result, const char *text, Stream *stream) {
    *result = 1;
    return append(escaped(stream), text, __builtin_strlen(text));
}

INLINE try_puts(int *result, const char *text) {
    Stream *stream = escaped(stdout);
    size_t length = __builtin_strlen(text);
    REQUIRE(length < INT32_MAX && append(stream, text, length + 1));
    stream->write_at[-1] = '\n';
    *result = length + 1;
    return true;
}

HELPER void take(Stream *stream, void *to, size_t size) {
    const char *from = stream->read_at;
    stream->read_at += size;
    __builtin_memcpy(to, from, size);
}

INLINE try_fread_chk(size_t *result, void *items, size_t capacity, size_t size, size_t count, Stream *stream) {
    size_t total;
    REQUIRE(!__builtin_mul_overflow(size, count, &total) && total && total <= capacity);
    stream = escaped(stream);
    ptrdiff_t present = bytes_in(stream);
    REQUIRE(present > 0 && total <= (size_t)present);
    take(stream, items, total);
    *result = count;
    return true;
}

INLINE try_fread(size_t *result, void *items, size_t size, size_t count, Stream *stream) {
    return try_fread_chk(result, items, SIZE_MAX, size, count, stream);
}

/* The line's length, or 0 unless all of it is in the buffer and fits. */
HELPER size_t take_line(Stream *stream, char *line, size_t capacity, int delimiter) {
    ptrdiff_t present = bytes_in(stream);
    REQUIRE(present > 0);
    size_t reach = (size_t)present < capacity ? present : capacity;
    const char *last = __builtin_memchr(stream->read_at, delimiter, reach);
    REQUIRE(last);
    size_t length = last + 1 - stream->read_at;
    REQUIRE(length < capacity);
    take(stream, line, length);
    line[length] = 0;
    return length;
}

INLINE try_fgets_chk(char **result, char *line, size_t capacity, int size, Stream *stream) {
    *result = line;
    return size > 0 && (size_t)size <= capacity && take_line(escaped(stream), line, size, '\n');
}

INLINE try_fgets(char **result, char *line, int size, Stream *stream) {
    return try_fgets_chk(result, line, SIZE_MAX, size, stream);
}

INLINE try_getdelim(size_t *result, char **line, size_t *capacity, int delimiter, Stream *stream) {
    REQUIRE(line && capacity && *line);
    return *result = take_line(escaped(stream), *line, *capacity, delimiter);
}

INLINE try_getline(size_t *result, char **line, size_t *capacity, Stream *stream) {
    return try_getdelim(result, line, capacity, '\n', stream);
}
