/* Maps the file HOTPAVE_PATH over the counters, so that they need no saving however the process ends. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "syscall.h"

/* Whole pages, at the largest page size in use. */
__attribute__((aligned(65536))) uint64_t hotpave_counters[HOTPAVE_BYTES / 8];

/* Of a fixed size, so that a copy of the binary can be given another path. */
static const char path[4096] = HOTPAVE_PATH;

#pragma clang diagnostic ignored "-Wprio-ctor-dtor"
__attribute__((constructor(1))) static void map_counters(void) {
    long file = hotpave_syscall(__NR_openat, AT_FDCWD, (long)path, O_RDWR | O_CLOEXEC, 0, 0, 0);
    if (file < 0) return;
    hotpave_syscall(__NR_mmap, (long)hotpave_counters, HOTPAVE_BYTES, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_FIXED, file, 0);
    hotpave_syscall(__NR_close, file, 0, 0, 0, 0, 0);
}
