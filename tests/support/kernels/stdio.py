"""Random reads and writes on streams that note the size of every transfer, and so every flush and refill."""

import random

from support.kernels.specialize import PRELUDE

WRITES = [
    "s += putc(next(), f);",
    "s += fputc(next() % 8 ? 'a' : '\\n', f);",
    "s += putchar('0' + next() % 10);",
    "s += fwrite(WORD, 1, next() % 4, f);",
    'size_t size = next() % 3; s += fwrite_unlocked("12 abc 3.5\\n", size, 5, f);',
    "s += fputs(WORD, f);",
    "s += puts(WORD);",
    's += printf("%ld\\n", (long)awkward());',
    'double x = (long)awkward() / 1024.0; s += fprintf(f, "%-6s %.3f %g\\n", WORD, x, x);',
    's += say(f, next() % 2 ? "%04x " : "%#o ", (int)next());',
    'size_t size = 1 + next() % 20; s += snprintf(line, size, "%u:%s", (int)awkward(), words[3]); s += fputs(line, f);',
    'sprintf(line, "%d", (int)awkward()); s += atoi(line) + strtoul(line, 0, 10) + (long)strtod(line, 0);',
]
READS = [
    "s += getc(f);",
    "s += getchar();",
    "int c = fgetc(f); s += ungetc(c, f);",
    "if (getc(f) != EOF) s += ungetc(next() % 2 ? '1' : ' ', f);",
    "s += feof(f) + 2 * ferror(f);",
    "size_t size = next() % 4; s += fread(line, size, next() % 5, f);",
    "s += !fgets(line, next() % 40, f);",
    "long n = getline(&grown, &capacity, f); s += n > 0 ? n + grown[n - 1] + grown[n] : n;",
    "s += getdelim(&grown, &capacity, ' ', f) + capacity;",
    'long n = 0; s += scanf("%ld", &n); s += n;',
    'double x[1] = {0}; s += fscanf(f, "%lf %9s ", x, line); memcpy(line + 16, x, 8);',
]
_DEVICE = r"""
#include <stdarg.h>
static const char *words[] = {"    ", "17 ", "two\nlines", "-2.5e3 ", "a rather longer piece of text ", "\0\0\0"};
#define WORD words[next() % 6]
static char disk[1 << 16], line[64], *grown;
static size_t capacity;
static long position, length;
static uint64_t transfers;

static ssize_t device_read(void *cookie, char *to, size_t size) {
    transfers = transfers * 31 + size;
    if (size > length - position) size = length - position;
    memcpy(to, disk + position, size);
    return position += size, size;
}
static ssize_t device_write(void *cookie, const char *from, size_t size) {
    transfers = transfers * 37 + size;
    if (size > sizeof disk - position) return 0;
    memcpy(disk + position, from, size);
    if ((position += size) > length) length = position;
    return size;
}
static int device_seek(void *cookie, off64_t *offset, int whence) {
    long to = *offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : length);
    return to < 0 || to > length ? -1 : (*offset = position = to, 0);
}
KERNEL int say(FILE *f, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int count = vfprintf(f, format, arguments);
    va_end(arguments);
    return count;
}
"""
_MAIN = r"""
int main(int argc, char **argv) {
    state = strtoull(argv[1], 0, 10);
    FILE *out = stdout;
    static char buffer[1000];
    for (int round = 0; round < 60; round++) {
        position = length = 0;
        FILE *f = fopencookie(0, "w+", (cookie_io_functions_t){device_read, device_write, device_seek});
        if (round % 6) setvbuf(f, buffer, round % 6 == 1 ? _IOLBF : _IOFBF, 1 + next() % 999);
        if (round % 10 == 9) setvbuf(f, 0, _IONBF, 0);
        stdin = stdout = f;
        uint64_t s = writing(f, 200);
        if (round % 12 == 2) setlinebuf(f), s += writing(f, 30);
        for (int phase = 0; phase < 6; phase++) {
            s += fseek(f, next() % (length + 1), SEEK_SET);
            s = s * 31 + (next() % 3 ? reading(f, next() % 300) : writing(f, next() % 30));
        }
        s += fclose(f);
        for (long i = 0; i < length; i++) s = s * 3 + disk[i];
        fprintf(out, "%llx %llx\n", (unsigned long long)s, (unsigned long long)transfers);
    }
    stdout = out;
    return 0;
}
"""


def _kernel(name, statements):
    cases = "\n".join(f"case {number}: {{ {each} }} break;" for number, each in enumerate(statements))
    return f"""
KERNEL uint64_t {name}(FILE *f, int steps) {{
    uint64_t s = 0;
    while (steps--) {{
        switch (next() % {len(statements)}) {{ {cases} }}
        for (int i = 0; i < 24; i++) s = s * 3 + line[i];
        s += transfers;
    }}
    return s;
}}
"""


def program_of(writes, reads):
    kernels = _kernel("writing", writes) + _kernel("reading", reads)
    return f"#define _GNU_SOURCE 1\n{PRELUDE}{_DEVICE}{kernels}{_MAIN}"


def program(seed):
    rng = random.Random(seed)
    return program_of(rng.sample(WRITES, 5), rng.sample(READS, 5))
