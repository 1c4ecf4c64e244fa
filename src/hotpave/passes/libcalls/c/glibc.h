/* What the fast paths know of glibc. All of it is or was in its public headers, and so is fixed by its ABI.

   A fast path is named after the function that it stands for, and takes a place for the result before that
   function's arguments. It either does the whole job, or changes nothing and returns false. */
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "copy.h"

#define INLINE __attribute__((always_inline)) bool
#define APART __attribute__((noinline)) bool
#define HELPER static inline __attribute__((always_inline))
#define REQUIRE(condition) \
    if (__builtin_expect(!(condition), 0)) return 0

typedef struct {
    int flags;
    char *read_at, *read_end, *read_start;
    char *write_start, *write_at, *write_end;
    char others[88];
    int64_t offset; /* In the file, or -1. */
    char more[40];
    int orientation;
} Stream;
_Static_assert(offsetof(Stream, orientation) == 192, "where _mode is in struct _IO_FILE");

enum { END_SEEN = 0x10, ERROR_SEEN = 0x20, LINE_BUFFERED = 0x200 };

extern Stream *stdin, *stdout;
extern char __libc_single_threaded;
char *nl_langinfo(int item);

/* LLVM knows that stdio keeps no copy of a stream's address. It would conclude that exit() cannot see a stream
   from fopen(), and drop the stores to it. */
HELPER Stream *escaped(Stream *stream) {
    __asm__("" : "+r"(stream));
    return stream;
}

/* Unbuffered streams, and those being read, never have any. One that setlinebuf() caught in use seems to. */
HELPER ptrdiff_t room_in(Stream *stream) {
    REQUIRE(__libc_single_threaded && stream->orientation < 0 && !(stream->flags & (LINE_BUFFERED | ERROR_SEEN)));
    return stream->write_end - stream->write_at;
}

HELPER ptrdiff_t bytes_in(Stream *stream) {
    REQUIRE(__libc_single_threaded && stream->orientation < 0 && !(stream->flags & (END_SEEN | ERROR_SEEN)));
    return stream->read_end - stream->read_at;
}

/* Leaves the byte that fills the buffer to the library, which decides when to flush. */
HELPER bool append(Stream *stream, const void *bytes, size_t size) {
    ptrdiff_t room = room_in(stream);
    REQUIRE(room > 0 && size < (size_t)room);
    char *to = stream->write_at;
    stream->write_at = to + size;
    __builtin_memcpy(to, bytes, size);
    return true;
}

/* Whether this thread's locale has a full stop for the decimal point, and numbers are rounded to the nearest. */
HELPER bool has_plain_decimals(void) {
    enum { RADIXCHAR = 0x10000 };
    const char *point = nl_langinfo(RADIXCHAR);
    return point[0] == '.' && !point[1] && __builtin_flt_rounds() == 1;
}

/* Defines the fast paths for NAME(parameters, format, ...) and for vNAME. Programs get away with reading on in a
   list where vprintf left it, while vscanf works on a copy. */
#define BOTH_FORMS(name, advances, attempt, ...)                                                        \
    APART try_##name(int *result, __VA_OPT__(__VA_ARGS__, ) const char *format, ...) {                  \
        va_list arguments;                                                                              \
        va_start(arguments, format);                                                                    \
        bool done = format && attempt;                                                                  \
        va_end(arguments);                                                                              \
        return done;                                                                                    \
    }                                                                                                   \
    APART try_v##name(int *result, __VA_OPT__(__VA_ARGS__, ) const char *format, va_list original) {    \
        va_list arguments;                                                                              \
        va_copy(arguments, original);                                                                   \
        bool done = format && attempt;                                                                  \
        if (done && advances) va_copy(original, arguments);                                             \
        va_end(arguments);                                                                              \
        return done;                                                                                    \
    }
