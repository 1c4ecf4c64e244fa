/* The functions of <ctype.h> as the table look-ups that glibc's macros give to C, but not to C++. */
#include "glibc.h"

__attribute__((const, nothrow)) const unsigned short **__ctype_b_loc(void);
__attribute__((const, nothrow)) const int **__ctype_tolower_loc(void), **__ctype_toupper_loc(void);

#define CLASS(name, mask) \
    INLINE try_##name(int *result, int byte) { return *result = (*__ctype_b_loc())[byte] & mask, true; }

CLASS(isupper, 0x100)
CLASS(islower, 0x200)
CLASS(isalpha, 0x400)
CLASS(isxdigit, 0x1000)
CLASS(isspace, 0x2000)
CLASS(isprint, 0x4000)
CLASS(isgraph, 0x8000)
CLASS(isblank, 0x1)
CLASS(iscntrl, 0x2)
CLASS(ispunct, 0x4)
CLASS(isalnum, 0x8)

HELPER bool map(int *result, int byte, const int **table) {
    REQUIRE(-128 <= byte && byte < 256);
    *result = (*table)[byte];
    return true;
}

INLINE try_tolower(int *result, int byte) { return map(result, byte, __ctype_tolower_loc()); }
INLINE try_toupper(int *result, int byte) { return map(result, byte, __ctype_toupper_loc()); }
