/* Starts LLVM's profile runtime so that nothing is lost to _exit, exec or a signal. It writes three files:
 *
 *   counts  The runtime's continuous mode keeps the counters in this file itself, and forked processes
 *           share them. It lacks a profile's last part, the values that were seen.
 *   blank   A whole profile from before anything ran. Its last part makes `counts` readable.
 *   values  The targets of indirect calls and the sizes of copies. LLVM's runtime would keep them in
 *           memory until the exit, so its two hooks are wrapped. profile/pgo_values.py reads the table.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "syscall.h"

enum { MOST_PROBES = 64 };

/* The runtime's record of a function. */
typedef struct {
    uint64_t name, hash;
    intptr_t counters, bitmap;
    uintptr_t address, values;
    uint32_t sizes[4];
} Function;

typedef struct {
    uint64_t key, count, function, site, value;
} Entry;

#pragma GCC visibility push(hidden)
void __llvm_profile_initialize(void);
void __llvm_profile_set_filename(const char *);
int __llvm_profile_write_file(void);
const Function *__llvm_profile_begin_data(void), *__llvm_profile_end_data(void);
extern const char __ehdr_start[], _end[];

/* Defining this keeps the runtime's own start-up out, which would come after other constructors. */
int __llvm_profile_runtime;
#pragma GCC visibility pop

static Entry *table;

static void map_table(void) {
    long file = hotpave_syscall(__NR_openat, AT_FDCWD, (long)HOTPAVE_FOLDER "/values", O_RDWR, 0, 0, 0);
    if (file < 0) return;
    long size = HOTPAVE_ENTRIES * sizeof(Entry);
    long start = hotpave_syscall(__NR_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start > 0) table = (Entry *)start;
    hotpave_syscall(__NR_close, file, 0, 0, 0, 0, 0);
}

__attribute__((constructor(0))) static void start_counting(void) {
    int is_first_process = !hotpave_syscall(__NR_mkdirat, AT_FDCWD, (long)HOTPAVE_FOLDER "/first", 0777, 0, 0, 0);
    if (is_first_process) {
        __llvm_profile_set_filename(HOTPAVE_FOLDER "/first/blank");
        __llvm_profile_write_file();
    }
    __llvm_profile_set_filename(HOTPAVE_FOLDER "/counts-%m%c");
    __llvm_profile_initialize();
    map_table();
}

/* Counts a value that is the same in every process. Returns its entry if that is new and needs filling in. */
static Entry *count(const Function *function, uint32_t site, uint64_t value) {
    uint64_t key = (function->name ^ (value << 16 | site)) * 0x9e3779b97f4a7c15u;
    for (int probe = 0; table && probe < MOST_PROBES; probe++) {
        Entry *entry = &table[((key >> 32) + probe) % HOTPAVE_ENTRIES];
        if (entry->key && entry->key != key) continue;
        if (entry->count++) return 0;
        *entry = (Entry){key, 1, function->name, site, 0};
        return entry;
    }
    return 0;
}

/* All targets in other binaries count as one, with no name. */
void __wrap___llvm_profile_instrument_target(uintptr_t target, const Function *function, uint32_t site) {
    uintptr_t offset = target - (uintptr_t)__ehdr_start;
    Entry *entry = count(function, site, offset < (uintptr_t)(_end - __ehdr_start) ? offset : 0);
    if (!entry) return;
    for (const Function *each = __llvm_profile_begin_data(); each < __llvm_profile_end_data(); each++)
        if (each->address == target) entry->value = each->name;
}

/* As in LLVM, the sizes between two powers of two count as the least of them, and so do all above 512. */
void __wrap___llvm_profile_instrument_memop(uint64_t size, const Function *function, uint32_t site) {
    if (size > 512) size = 513;
    if (size > 8 && (size & (size - 1))) size = (1u << (63 - __builtin_clzll(size))) + 1;
    Entry *entry = count(function, site, size);
    if (entry) entry->value = size;
}
