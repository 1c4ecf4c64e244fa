/* Finds out at start-up whether the dynamic linker took some functions from the C and C++ libraries themselves.
   LD_PRELOAD, or the program that loads a shared library, may bring others of the same names.

   C_FUNCTIONS and CXX_FUNCTIONS list them, as `FUNCTION(getc) FUNCTION(putc)`. Code that runs before the
   constructor is told no, and calls the library. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Elf64_Phdr, and the start of struct dl_phdr_info. */
typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_size, size, alignment;
} Segment;
typedef struct {
    uintptr_t base;
    const char *name;
    const Segment *segments;
    uint16_t count;
} Object;
enum { LOADED = 1 };

__attribute__((nothrow)) int dl_iterate_phdr(int (*visit)(Object *, size_t, void *), void *data);

/* Position-dependent C code would get the address of a stub in the program. */
#ifdef __x86_64__
#define FROM_TABLE(name) "movq " #name "@GOTPCREL(%%rip), %0"
#else
#define FROM_TABLE(name) "adrp %0, :got:" #name "\n\tldr %0, [%0, :got_lo12:" #name "]"
#endif
#define ADDRESS(name)                              \
    ({                                             \
        uintptr_t address;                         \
        __asm__(FROM_TABLE(name) : "=r"(address)); \
        address;                                   \
    })

typedef struct {
    uintptr_t start, size;
} Range;

static int widen_to_segment(Object *object, size_t unused, void *data) {
    Range *range = data;
    for (const Segment *each = object->segments; each < object->segments + object->count; each++) {
        uintptr_t start = object->base + each->address;
        if (each->type == LOADED && range->start - start < each->size) return *range = (Range){start, each->size}, 1;
    }
    return 0;
}

static Range code_around(uintptr_t address) {
    Range range = {address, 0};
    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}

static bool all_are_own;

#define FUNCTION(name) &&ADDRESS(name) - library.start < library.size

__attribute__((constructor(101))) static void check_library(void) {
    Range library = code_around(ADDRESS(gnu_get_libc_version));
    bool are_own = true FUNCTION(dl_iterate_phdr) C_FUNCTIONS;
#ifdef CXX_FUNCTIONS
    library = code_around(ADDRESS(_ZNSt6locale7classicEv));
    are_own = are_own CXX_FUNCTIONS;
#endif
    all_are_own = are_own;
}

__attribute__((always_inline)) bool is_interposed(void) { return !all_are_own; }
