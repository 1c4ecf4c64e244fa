/* Asks Linux for transparent huge pages. The program keeps its allocator, and no byte's value changes.

   HOTPAVE_HEAP bytes of glibc's heap are set aside at the start, so that blocks of any size lie packed in huge
   pages, at no cost to a call of malloc. Large blocks elsewhere are advised one by one, by the linker's wrappers
   (WRAP_malloc and so on), until they have covered HOTPAVE_FRAMES frames of 2 MiB. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "memory_limits.h"

#define PAGE 4096ul
#define FRAME (2ul << 20)
#define SMALL_START (256ul << 10) /* So much of the heap keeps small pages: a tiny run clears no huge one. */

/* Linux's and glibc's numbers. Their headers are left out, so that this builds against any C library. */
enum { MADV_DONTNEED = 4, MADV_HUGEPAGE = 14, MADV_NOHUGEPAGE = 15 };
enum { READ_WRITE = 3, PRIVATE_ANONYMOUS = 0x22 };
enum { M_TRIM_THRESHOLD = -1, M_TOP_PAD = -2, M_MMAP_THRESHOLD = -3 };
enum { USUAL_TOP_PAD = 128 << 10, FIRST_MMAP_THRESHOLD = 128 << 10, LARGEST_MMAP_THRESHOLD = 32 << 20 };

enum { SHARE = 16 }; /* Neither the heap nor the blocks get more than this part of the usable memory. */

static uintptr_t heap_start, heap_end;
static size_t most_frames;
static _Bool can_discard; /* Whether MADV_DONTNEED clears the heap. Some emulators only say so. */
static _Bool on_request; /* Whether the system gives huge pages to those who ask, and only to them. */

static uintptr_t down(uintptr_t address, uintptr_t unit) { return address & -unit; }
static uintptr_t up(uintptr_t address, uintptr_t unit) { return down(address + unit - 1, unit); }

static long advise(uintptr_t start, uintptr_t end, int advice) {
    return hotpave_syscall(__NR_madvise, start, end - start, advice, 0, 0, 0);
}

/* The frames ever advised outside the heap, as a hash set. A freed block's addresses come back, and count once. */
static _Atomic uintptr_t frames[2 * HOTPAVE_FRAMES];
static _Atomic size_t frames_asked_for;

static _Bool claim(uintptr_t frame, _Bool may_add) {
    for (size_t slot = frame * 0x9e3779b97f4a7c15 >> 32;; slot++) {
        _Atomic uintptr_t *place = &frames[slot % (2 * HOTPAVE_FRAMES)];
        uintptr_t found = *place;
        if (!found && (!may_add || frames_asked_for++ >= most_frames)) return 0;
        if (!found && atomic_compare_exchange_strong(place, &found, frame)) return 1;
        if (found == frame) return 1;
    }
}

static _Bool in_heap(uintptr_t start, size_t size) { return start >= heap_start && start + size <= heap_end; }

/* Takes in the pages at both ends, and the one that glibc may add: a mapping cut in two cannot be moved by mremap. */
static void advise_block(uintptr_t start, size_t size, int advice) {
    advise(down(start, PAGE), up(start + size + (start % PAGE ? sizeof size : 0), PAGE), advice);
}

/* Says whether the block is within the bounds. */
static _Bool offer(uintptr_t start, size_t size) {
    if (!on_request || !start || in_heap(start, size)) return 1;
    if (size > most_frames * FRAME) return 0;
    for (uintptr_t frame = start / FRAME; frame <= (start + size) / FRAME; frame++)
        if (!claim(frame, 1)) return 0;
    advise_block(start, size, MADV_HUGEPAGE);
    return 1;
}

#pragma GCC visibility push(default)
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__real_aligned_alloc(size_t, size_t), *__real__Znwm(size_t), *__real__Znam(size_t);
void *__real_mmap(void *, size_t, int, int, int, long), *__real_mmap64(void *, size_t, int, int, int, long);
int __real_posix_memalign(void **, size_t, size_t);
/* Only glibc has them all. */
__attribute__((weak)) void *malloc(size_t), *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), __libc_free(void *);
__attribute__((weak)) int mallopt(int, int), *__errno_location(void);
#pragma GCC visibility pop

/* Once the heap is full, glibc maps each block above a threshold apart, and so gives it back when it is freed. It
   raises the threshold to the size of any such block that is freed, lest a loop map and unmap all the time. Setting
   the heap aside has switched that off, so it is done here: a block whose address comes back must have been freed.
   A program with that heap has one thread. */
typedef struct {
    uintptr_t start;
    size_t size;
} Mapped;

static Mapped *slot_of(uintptr_t start) {
    static Mapped recent[64];
    return &recent[start * 0x9e3779b97f4a7c15 >> 58];
}

static void adapt_threshold(uintptr_t start, size_t size) {
    static size_t threshold = FIRST_MMAP_THRESHOLD;
    if (!heap_end || !start || in_heap(start, size)) return;
    Mapped *slot = slot_of(start);
    size_t freed = slot->start == start ? up(slot->size, PAGE) + PAGE : 0;
    if (threshold < freed && freed <= LARGEST_MMAP_THRESHOLD) mallopt(M_MMAP_THRESHOLD, threshold = freed);
    *slot = (Mapped){start, size};
}

static void *offered(void *block, size_t size) {
    adapt_threshold((uintptr_t)block, size);
    if (size >= FRAME) offer((uintptr_t)block, size);
    return block;
}

/* A small request costs a comparison and a jump. */
#define WRAP(name, parameters, ...)                                                                    \
    __attribute__((noinline, cold)) static void *large_##name parameters {                             \
        return offered(__real_##name(__VA_ARGS__), size);                                              \
    }                                                                                                  \
    void *__wrap_##name parameters {                                                                   \
        return size < FIRST_MMAP_THRESHOLD ? __real_##name(__VA_ARGS__) : large_##name(__VA_ARGS__);   \
    }

#define WRAP_MAPPING(name)                                                                             \
    void *__wrap_##name(void *hint, size_t size, int access, int flags, int file, long offset) {       \
        void *block = __real_##name(hint, size, access, flags, file, offset);                          \
        _Bool is_plain = access == READ_WRITE && flags == PRIVATE_ANONYMOUS && block != (void *)-1;    \
        if (is_plain && size >= FRAME) offer((uintptr_t)block, size);                                  \
        return block;                                                                                  \
    }

#ifdef WRAP_malloc
WRAP(malloc, (size_t size), size)
#define malloc __real_malloc
#endif
#ifdef WRAP__Znwm
WRAP(_Znwm, (size_t size), size)
#endif
#ifdef WRAP__Znam
WRAP(_Znam, (size_t size), size)
#endif
#ifdef WRAP_aligned_alloc
WRAP(aligned_alloc, (size_t alignment, size_t size), alignment, size)
#endif
#ifdef WRAP_mmap
WRAP_MAPPING(mmap)
#endif
#ifdef WRAP_mmap64
WRAP_MAPPING(mmap64)
#endif

#ifdef WRAP_posix_memalign
int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    int error = __real_posix_memalign(block, alignment, size);
    if (!error && size >= FIRST_MMAP_THRESHOLD) offered(*block, size);
    return error;
}
#endif

#ifdef WRAP_realloc
/* A mapping that grows takes its advice along, which must not carry it past the bound. */
__attribute__((noinline, cold)) static void *large_realloc(void *old, size_t size) {
    /* A block that moves leaves its address without being freed. */
    if (heap_end) slot_of((uintptr_t)old)->start = 0;
    if (size < FRAME) return __real_realloc(old, size);
    _Bool was_advised = old && claim((uintptr_t)old / FRAME, 0);
    void *block = __real_realloc(old, size);
    if (!offer((uintptr_t)block, size) && was_advised) advise_block((uintptr_t)block, size, MADV_NOHUGEPAGE);
    return block;
}

void *__wrap_realloc(void *old, size_t size) {
    return size < FIRST_MMAP_THRESHOLD ? __real_realloc(old, size) : large_realloc(old, size);
}
#endif

#ifdef WRAP_calloc
/* In the heap, glibc would write all the zeros at once. Whole frames can get theirs when they are first used. */
__attribute__((noinline, cold)) static void *large_calloc(size_t count, size_t each, size_t size) {
    if (can_discard && size >= FRAME && size < heap_end - heap_start && __real_calloc == __libc_calloc) {
        uintptr_t start = (uintptr_t)__libc_malloc(size), end = start + size;
        uintptr_t first = up(start, FRAME), last = down(end, FRAME);
        if (in_heap(start, size) && !advise(first, last, MADV_DONTNEED)) {
            __builtin_memset((void *)start, 0, first - start);
            __builtin_memset((void *)last, 0, end - last);
            return (void *)start;
        }
        __libc_free((void *)start);
    }
    return offered(__real_calloc(count, each), size);
}

void *__wrap_calloc(size_t count, size_t each) {
    size_t size;
    if (__builtin_mul_overflow(count, each, &size) || size < FIRST_MMAP_THRESHOLD) return __real_calloc(count, each);
    return large_calloc(count, each, size);
}
#endif

static uintptr_t program_break(void) { return hotpave_syscall(__NR_brk, 0, 0, 0, 0, 0, 0); }

static _Bool has_malloc_settings(char **environment) {
    for (; environment && *environment; environment++)
        if (after(*environment, "MALLOC_") || after(*environment, "GLIBC_TUNABLES=")) return 1;
    return 0;
}

static _Bool discarding_clears(uintptr_t page) {
    *(volatile char *)page = 1;
    return !advise(page, page + PAGE, MADV_DONTNEED) && !*(volatile char *)page;
}

/* One request with a large pad makes glibc grow the heap, and it serves all that fits from there before it maps more. */
static void reserve_heap(size_t size, char **environment) {
    static void *volatile filler; /* Never used. It takes the heap to just before a frame. */
    if (!mallopt || !__libc_malloc || !__libc_free || malloc != __libc_malloc) return;
    if (has_malloc_settings(environment) || addresses_are_counted()) return;
    int unused = 0, *error = __errno_location ? __errno_location() : &unused, saved = *error;
    uintptr_t start = program_break(), first = up(start + 2 * SMALL_START, FRAME);
    /* The filler is large, and must come from the heap all the same. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, size + 2 * FRAME);
    mallopt(M_TOP_PAD, size);
    filler = __libc_malloc(first - SMALL_START - start);
    mallopt(M_TOP_PAD, USUAL_TOP_PAD);
    mallopt(M_MMAP_THRESHOLD, FIRST_MMAP_THRESHOLD);
    uintptr_t end = program_break();
    if (filler && end > first && (uintptr_t)filler < first) {
        heap_start = (uintptr_t)filler, heap_end = end;
        can_discard = discarding_clears(up(heap_start, PAGE));
        advise(first, down(end, FRAME), MADV_HUGEPAGE);
    } else
        __libc_free(filler);
    *error = saved;
}

/* Hiding them would hide them from the libraries too, and a garbage collector finds its roots by them. */
extern char __bss_start[] __attribute__((weak, visibility("default"))), _end[] __attribute__((weak, visibility("default")));

/* Only glibc passes these arguments, and they are used only with it. */
__attribute__((constructor(3))) static void start_huge_pages(int count, char **arguments, char **environment) {
#ifndef __x86_64__
    /* With larger base pages, a huge one has 32 or 512 MiB. */
    if (number_in("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") != FRAME) return;
#endif
    char modes[64];
    read_text("/sys/kernel/mm/transparent_hugepage/enabled", modes, sizeof modes);
    on_request = after_first(modes, "[madvise]");
    if (!on_request && !(HOTPAVE_HEAP && after_first(modes, "[always]"))) return;
    size_t share = usable_memory() / SHARE;
    most_frames = smaller(HOTPAVE_FRAMES, share / FRAME);
    /* With less, glibc could trim the heap's end more often than it does by itself. */
    if (HOTPAVE_HEAP && share >= LARGEST_MMAP_THRESHOLD) reserve_heap(smaller(HOTPAVE_HEAP, share), environment);
    uintptr_t first = up((uintptr_t)__bss_start + SMALL_START, FRAME), last = down((uintptr_t)_end, FRAME);
    if (first < last) offer(first, last - first);
}
