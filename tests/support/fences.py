"""Programs that run kernels on arrays which hold just the elements that the source touches.

A kernel is the body of `uint64_t f(T *a, T *b, long n, int c)`, which accesses memory as `AT(pointer)`. An unoptimized
twin finds out which elements that touches. They are then put against an unmapped page, or across a page boundary,
read-only unless the kernel writes to `a`. An array that is not touched is a null pointer.

Both arrays hold the same lower-case letters, but for a few other values, and any test that passes for those letters
fails within 200 elements in both directions. Run as `PROGRAM SEED`; seed 1 is kind, and is for training.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile
from hotpave.passes import driver
from hotpave.toolchain import clang
from hotpave.toolchain.compile import generate_code
from support.machines import Specimen

_LEVEL_FLAGS = [("x86-64-v4", "avx512vl"), ("x86-64-v3", "avx2")]
TYPES = ["uint8_t", "int8_t", "uint8_t", "uint16_t", "int16_t", "int32_t", "uint32_t", "uint64_t"]

_PRELUDE = r"""
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define PLAIN __attribute__((optnone, noinline))
#define MOSTLY(test) __builtin_expect(test, 1)
#define RARELY(test) __builtin_expect(test, 0)
typedef uint64_t Kernel(void *, void *, long, int);
typedef struct { const char *name; Kernel *fast, *twin; int size, is_float, writes, overlaps; } Case;
typedef struct { char data[8192]; long low, high; char *writable, *read_only; } Array;
static Array arrays[2];
static long page;
static uint64_t state;
PLAIN static unsigned next(unsigned below) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % below;
}
PLAIN static void *touch(const void *at, long size) {
    Array *array = &arrays[(char *)at >= arrays[1].data];
    long offset = (char *)at - array->data;
    if (offset < 0 || offset + size > sizeof array->data) abort();
    if (size && offset < array->low) array->low = offset;
    if (size && offset + size > array->high) array->high = offset + size;
    return (void *)at;
}
"""
_DRIVER = r"""
PLAIN static char *fenced(int file, int protection) {
    char *all = mmap(0, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mmap(all + page, 2 * page, protection, MAP_SHARED | MAP_FIXED, file, 0);
}
PLAIN static void put(const Case *k, int array, long index, int64_t value) {
    float single = value;
    double twice = value;
    void *from = !k->is_float ? (void *)&value : k->size == 4 ? (void *)&single : (void *)&twice;
    memcpy(arrays[array].data + 4096 + index * k->size, from, k->size);
}
PLAIN static void fill(const Case *k, int c, int kind) {
    static const int odd[] = {0, '#', ' ', '\n', 'A', 'q', -3, 1, 255, 256 + '#'};
    for (int i = -300; i < 300; i++) {
        int letter = 'a' + next(26);
        put(k, 0, i, letter), put(k, 1, i, letter);
    }
    for (int count = kind ? 2 : next(6); count; count--) {
        int reach = next(3) ? 20 : 150, at = next(2 * reach) - reach, value = odd[next(10)], where = next(4);
        if (where != 0) put(k, 0, at, value);
        if (where < 2) put(k, 1, at, value);
    }
    for (int at = -200; at <= 200; at += 400)
        for (int i = 0; i < 3; i++) put(k, 0, at + i, i ? i == 1 ? c : 5 : 0), put(k, 1, at + i, i == 2 ? 1 : 2);
}
PLAIN static uint64_t trial(const Case *k, int kind) {
    static char before[2][8192];
    int c = '#', shared = k->overlaps && !kind && next(2);
    long n = kind ? 3 + next(60) : next(next(3) ? 40 : 140), apart = shared ? (long)next(81) - 40 : 0;
    fill(k, c, kind);
    long origin[2] = {4096, 4096 + apart * k->size}, shift[2];
    for (int i = 0; i < 2; i++) memcpy(before[i], arrays[i].data, 8192), arrays[i].low = 8192, arrays[i].high = 0;
    uint64_t expected = k->twin(arrays[0].data + origin[0], arrays[!shared].data + origin[1], n, c);
    char *pointers[2];
    for (int i = 0; i < 2; i++) {
        Array *array = &arrays[i];
        long length = array->high - array->low, across = page - next(length > 0 ? length / k->size + 1 : 1) * k->size;
        long places[] = {64 * 8, 0, 2 * page - length, 2 * page - length, across};
        shift[i] = places[kind ? 0 : next(5)] - array->low;
        if (length > 0) memcpy(array->writable + shift[i] + array->low, before[i] + array->low, length);
        int own = shared ? 0 : i;
        char *view = k->writes && !own ? arrays[own].writable : arrays[own].read_only;
        pointers[i] = arrays[own].high || k->overlaps || !i ? view + shift[own] + origin[i] : 0;
    }
    static char whole[1 << 17];
    Array *out = &arrays[0];
    if (k->writes) memcpy(whole, out->writable, 2 * page);
    if (out->high) memcpy(whole + shift[0] + out->low, out->data + out->low, out->high - out->low);
    uint64_t result = k->fast(pointers[0], pointers[1], n, c);
    if (result != expected || (k->writes && memcmp(whole, out->writable, 2 * page))) {
        printf("%s is wrong with n = %ld: %lld, not %lld\n", k->name, n, (long long)result, (long long)expected);
        exit(1);
    }
    return result + out->high;
}
PLAIN int main(int argc, char **argv) {
    int seed = atoi(argv[1]);
    state = seed, page = sysconf(_SC_PAGESIZE);
    setvbuf(stdout, 0, _IONBF, 0);
    for (int i = 0; i < 2; i++) {
        int file = memfd_create("array", 0);
        if (ftruncate(file, 2 * page)) return 2;
        arrays[i].writable = fenced(file, PROT_READ | PROT_WRITE), arrays[i].read_only = fenced(file, PROT_READ);
    }
    for (const Case *k = cases; k->name; k++) {
        uint64_t sum = 0;
        printf("%s ", k->name);
        for (int round = 0; round < (seed == 1 ? 40 : 150); round++) sum = sum * 31 + trial(k, seed == 1);
        printf("%llu\n", (unsigned long long)sum);
    }
}
"""


@dataclass(frozen=True)
class Kernel:
    body: str
    type: str = "uint8_t"
    writes: bool = False
    overlaps: bool = False
    """Whether `b` may point into `a`'s array. Nothing but `n` is then sure to end a loop."""


def fenced_program(kernels):
    """The C text for kernels by their names."""
    parts, rows = [_PRELUDE], []
    for name, kernel in kernels.items():
        body = re.sub(r"\bT\b", kernel.type, kernel.body)
        pointers = f"{kernel.type} *a = first, *b = second;"
        rest = f"(void *first, void *second, long n, int c) {{\n    {pointers}\n    {body}\n}}"
        parts += [
            "#define AT(p) (*(p))\n#define ALL(p, size) (p)",
            f"__attribute__((noinline)) uint64_t {name}{rest}",
            "#undef AT\n#undef ALL",
            "#define AT(p) (*(__typeof__(p))touch(p, sizeof *(p)))\n#define ALL(p, size) touch(p, size)",
            f"PLAIN uint64_t {name}_twin{rest}",
            "#undef AT\n#undef ALL",
        ]
        traits = (kernel.type in ("float", "double"), kernel.writes, kernel.overlaps)
        rows.append(
            f'{{"{name}", {name}, {name}_twin, sizeof({kernel.type}), {", ".join(str(int(t)) for t in traits)}}}'
        )
    return "\n".join([*parts, f"const Case cases[] = {{{', '.join(rows)}, {{0}}}};", _DRIVER])


def stays(rng, x, y):
    """A random test of two elements that passes for equal lower-case letters. Some read `y` only after `x`."""
    return rng.choice(
        [
            *[f"{x} == {y}"] * 4,
            f"{x} != c",
            f"{x} != 0",
            f"{x} > c",
            f"{x} <= {y}",
            f"({x} & 64)",
            f"{x} && {x} == {y}",
            f"{x} >= 'a' && {x} <= 'z'",
            f"({x} | 32) == ({y} | 32)",
            f"({x} == {y} || {x} == ' ')",
            f"{x} != 0 && {x} != '\\n' && {x} != ' ' && {x} != 'A'",
            f"{x} != c && {y} != 0",
            f"({x} > 'c' || {y} > 'A')",
        ]
    )


def index(rng):
    """A random type of index, its first value, and the pattern for an element at some distance from it."""
    return rng.choice(
        [
            ("long", "0", "({i}) + {k}"),
            ("int", "0", "({i}) + {k}"),
            ("int", "n % 5", "({i}) + {k}"),
            ("unsigned", "n % 3 + 160", "(unsigned)({i} + {k}) - 160L"),
            ("uint8_t", "n * 7", "(uint8_t)({i} + {k}) - 128L"),
            ("unsigned", "n * 5", "(long)(({i} + {k}) & 63)"),
        ]
    )


def levels():
    """The baseline, and the widest level of this machine, which has other instructions for the same job."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return [(), *[(level,) for level, flag in _LEVEL_FLAGS if flag in flags][:1]]


def apply_everywhere(module, name):
    """Runs one pass wherever it is legal. Gives the findings by function, and the number of places changed."""
    findings, changed, pass_ = {}, 0, driver.lookup(name)
    for function in module.definitions:
        assign_sites(function)
    # Looking may change a function.
    scratch = Module.parse(module.bitcode())
    for function in module.definitions:
        findings[function.name] = found = driver.find(
            pass_, scratch.function(function.name), FunctionProfile()
        )
        changed += driver.apply(pass_, function, driver.wherever_legal(pass_, found))
    return findings, changed


def compiled(source, *flags):
    arguments = ("-O2", "-w", "-flto=thin", *flags, "-c", "-x", "c", "-", "-o", "-")
    return Module.parse(clang(*arguments, stdin=source.encode()))


def run_on_aarch64(folder, kernels, name):
    """The program checks its own results. Gives the number of places changed."""
    specimen = Specimen(folder, fenced_program(kernels), "aarch64", flags=["-flto=thin"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    _, changed = apply_everywhere(module, name)
    module.run_passes("default<O2>")
    binary = specimen.link("changed", generate_code(module.bitcode(), *specimen.code.llc_flags))
    assert len(specimen.run(binary, 2).splitlines()) == len(kernels)
    return changed
