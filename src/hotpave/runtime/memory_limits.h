/* What Linux's files and limits say about the memory that this process may use. It needs no C library. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "syscall.h"

enum { AT_FDCWD = -100, O_CLOEXEC = 0x80000, RLIMIT_DATA = 2, RLIMIT_AS = 9, LONGEST_TEXT = 4096 };

/* The start of a file, as a string. It is empty if the file cannot be read. */
static char *read_text(const char *path, char *text, size_t size) {
    long file = hotpave_syscall(__NR_openat, AT_FDCWD, (long)path, O_CLOEXEC, 0, 0, 0), length = 0;
    if (file >= 0) {
        length = hotpave_syscall(__NR_read, file, (long)text, size - 1, 0, 0, 0);
        hotpave_syscall(__NR_close, file, 0, 0, 0, 0, 0);
    }
    text[length < 0 ? 0 : length] = 0;
    return text;
}

/* The rest of a text that begins so, or else null. */
static const char *after(const char *text, const char *beginning) {
    while (*beginning)
        if (*text++ != *beginning++) return 0;
    return text;
}

static const char *after_first(const char *text, const char *mark) {
    for (; *text; text++)
        if (after(text, mark)) return after(text, mark);
    return 0;
}

/* The first number in a file, or the largest there is. */
static uint64_t number_in(const char *path) {
    char buffer[64], *text = read_text(path, buffer, sizeof buffer);
    while (*text && (*text < '0' || *text > '9')) text++;
    uint64_t number = *text ? 0 : UINT64_MAX;
    while (*text >= '0' && *text <= '9') number = 10 * number + (*text++ - '0');
    return number;
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static char *copy_line(char *to, const char *from) {
    while (*from && *from != '\n') *to++ = *from++;
    *to = 0;
    return to;
}

/* The least limit of a control group and those above it. */
static uint64_t group_limit(const char *root, const char *group, const char *file) {
    char path[LONGEST_TEXT + 64], *top = copy_line(path, root), *end = copy_line(top, group ? group : "");
    uint64_t limit = UINT64_MAX;
    for (; group && end >= top; end--)
        if (!*end || *end == '/') {
            copy_line(end, file);
            limit = smaller(limit, number_in(path));
        }
    return limit;
}

/* In bytes: the machine's memory, or less under a control group of either version. */
static uint64_t usable_memory(void) {
    char groups[LONGEST_TEXT] = "\n";
    read_text("/proc/self/cgroup", groups + 1, sizeof groups - 1);
    uint64_t first = group_limit("/sys/fs/cgroup/memory", after_first(groups, ":memory:"), "/memory.limit_in_bytes");
    uint64_t second = group_limit("/sys/fs/cgroup", after_first(groups, "\n0::"), "/memory.max");
    return smaller(smaller(first, second), number_in("/proc/meminfo") << 10);
}

/* By the call that glibc's own start makes, which a sandbox therefore allows. */
static _Bool is_limited(int resource) {
    uint64_t limits[2];
    return hotpave_syscall(__NR_prlimit64, 0, resource, 0, (long)limits, 0, 0) || limits[0] != UINT64_MAX;
}

/* Whether addresses count as memory even while they are untouched. */
static _Bool addresses_are_counted(void) {
    return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) || number_in("/proc/sys/vm/overcommit_memory") > 1;
}
