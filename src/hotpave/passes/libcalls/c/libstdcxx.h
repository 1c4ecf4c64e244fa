/* What the fast paths know of libstdc++'s narrow streams. The inline functions in its headers fix all of it. */
#include "glibc.h"

enum {
    DECIMAL = 0x2, FIXED = 0x4, HEXADECIMAL = 0x8, INTERNAL = 0x10, LEFT = 0x20, OCTAL = 0x40, RIGHT = 0x80,
    SCIENTIFIC = 0x100, SHOW_POINT = 0x400, SHOW_PLUS = 0x800, SKIP_SPACES = 0x1000, UNIT_BUFFER = 0x2000,
    UPPER_CASE = 0x4000,
};

/* std::streambuf. The last two fields are there only in the buffers that the standard streams start with,
   which hand every byte to a C stream. */
typedef struct {
    void **methods;
    char *read_start, *read_at, *read_end, *write_start, *write_at, *write_end;
    void *locale;
    Stream *stream;
    int last_read;
} Buffer;
enum { SYNC = 6, XSGETN = 8, XSPUTN = 12 };

/* std::istream or std::ostream. */
typedef struct {
    ptrdiff_t *table;
    ptrdiff_t read_count;
} Channel;

/* std::ios, their virtual base. */
typedef struct {
    void *methods;
    ptrdiff_t precision, width;
    int flags, exceptions, state;
    char others[172];
    void *locale;
    Channel *tied;
    char fill;
    bool has_fill;
    Buffer *buffer;
} Settings;
_Static_assert(offsetof(Settings, locale) == 208 && offsetof(Settings, buffer) == 232, "as in std::basic_ios");

typedef struct {
    char *bytes;
    size_t length, capacity; /* A short string lies where `capacity` is. */
} String;

#define METHOD(name, class, method) void name(void) __asm__("_ZNSt" class "IcSt11char_traitsIcEE" method)
METHOD(plain_xsputn, "15basic_streambuf", "6xsputnEPKcl");
METHOD(plain_xsgetn, "15basic_streambuf", "6xsgetnEPcl");
METHOD(file_xsputn, "13basic_filebuf", "6xsputnEPKcl");
METHOD(file_xsgetn, "13basic_filebuf", "6xsgetnEPcl");
METHOD(file_sync, "13basic_filebuf", "4syncEv");
extern void *synchronized_table[] __asm__("_ZTVN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEE");
__attribute__((nothrow)) void **classic_locale(void) __asm__("_ZNSt6locale7classicEv");

HELPER Settings *settings_of(Channel *channel) { return (Settings *)((char *)channel + channel->table[-3]); }
HELPER bool is_synchronized(Buffer *buffer) { return buffer->methods == synchronized_table + 2; }

HELPER bool is_classic(Settings *settings) {
    static void *classic;
    if (__builtin_expect(settings->locale == __atomic_load_n(&classic, __ATOMIC_RELAXED), 1)) return true;
    __atomic_store_n(&classic, *classic_locale(), __ATOMIC_RELAXED);
    return false;
}

HELPER size_t capacity_of(String *string) { return string->bytes == (char *)&string->capacity ? 15 : string->capacity; }
