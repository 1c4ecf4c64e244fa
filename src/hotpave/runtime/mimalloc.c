/* The C allocator on top of mimalloc, whose source folder is on the include path.

   Its own replacements differ from glibc where programs can tell: they align tiny blocks to 8 bytes, fail without
   setting errno, keep a block that is resized to nothing, and their operator new aborts instead of throwing. */
#include "src/static.c"

#include <errno.h>

enum { LEAST = 16 }; /* A block of this size or more has this alignment. */

static inline size_t padded(size_t size) { return size < LEAST ? LEAST : size; }

static inline size_t product(size_t count, size_t each) {
    size_t size;
    return __builtin_mul_overflow(count, each, &size) ? SIZE_MAX : size;
}

static inline void *checked(void *block) {
    if (__builtin_expect(!block, 0)) errno = ENOMEM;
    return block;
}

/* Runs after mimalloc's own start, which looks for files that may not exist. */
__attribute__((constructor)) static void clear_errno(void) {
    mi_free(mi_malloc(LEAST));
    errno = 0;
}

#pragma GCC visibility push(default)
void *malloc(size_t size) { return checked(mi_malloc(padded(size))); }
void *calloc(size_t count, size_t each) { return checked(mi_zalloc(padded(product(count, each)))); }
void free(void *block) { mi_free(block); }
size_t malloc_usable_size(void *block) { return mi_usable_size(block); }

void *realloc(void *block, size_t size) {
    if (size || !block) return checked(mi_realloc(block, padded(size)));
    mi_free(block);
    return NULL;
}

void *reallocarray(void *block, size_t count, size_t each) { return realloc(block, product(count, each)); }

void *memalign(size_t alignment, size_t size) {
    if (alignment > SIZE_MAX / 2 + 1) return errno = EINVAL, NULL;
    size_t power = LEAST;
    while (power < alignment) power *= 2;
    return checked(mi_malloc_aligned(padded(size), power));
}

int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
    void *block = memalign(alignment, size);
    if (block) *result = block;
    return block ? 0 : ENOMEM;
}

void *valloc(size_t size) { return memalign(sysconf(_SC_PAGESIZE), size); }

void *pvalloc(size_t size) {
    size_t page = sysconf(_SC_PAGESIZE);
    return valloc(product(size / page + !!(size % page), page));
}

#define ALIAS(name, target) extern __typeof(target) name __attribute__((alias(#target)));
ALIAS(aligned_alloc, memalign)
ALIAS(cfree, free)
ALIAS(__libc_malloc, malloc)
ALIAS(__libc_calloc, calloc)
ALIAS(__libc_realloc, realloc)
ALIAS(__libc_free, free)
ALIAS(__libc_memalign, memalign)
ALIAS(__libc_valloc, valloc)
ALIAS(__libc_pvalloc, pvalloc)
#pragma GCC visibility pop
