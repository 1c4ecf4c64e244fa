"""Programs whose functions only look like the C library's keep them."""

import re

import pytest

from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.pipeline.optimize import optimize
from hotpave.toolchain import clang
from support.forcing import force

LOOKALIKES = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
static FILE *f;
static volatile int seven = 7;
int own(FILE *f) { return seven; }
static void *choose(void) { return own; }

int feof(FILE *) __attribute__((weak, alias("own")));
int ferror(FILE *) __attribute__((ifunc("choose")));
__asm__(".globl fgetc\n.set fgetc, own");
int try_getc(int *, FILE *);
char *nl_langinfo(int item) { return seven++, "."; }

KERNEL int by_alias(void) { return feof(f); }
KERNEL int by_ifunc(void) { return ferror(f); }
KERNEL int by_assembly(void) { return fgetc(f); }
KERNEL int by_linker(void) { return ungetc('0', f); }
KERNEL int by_own_libm(void) { return fputc('-', stdout); }
KERNEL int like_the_runtime(void) { int byte = 0; return try_getc(&byte, f) + getc(f); }
KERNEL int beneath_the_runtime(const char *text) { return strtod(text, 0); }
int main(void) {
    f = fmemopen("0123456789", 10, "r");
    printf("%d\n", getc(f));
    int (*kernels[])() = {by_alias, by_ifunc, by_linker, by_assembly,
                          by_own_libm, like_the_runtime, beneath_the_runtime};
    for (volatile int i = 0; i < 7; i++) {
        int result = kernels[i]("2.5");
        printf("%d %d\n", result, seven);
    }
}
"""


def native(folder, name, source, *flags):
    clang("-w", "-fPIC", *flags, "-x", "c", "-", "-o", folder / name, stdin=source.encode())
    return folder / name


def test_every_way_to_define_a_function(tmp_path):
    own = "int try_getc() { return 1000; } int mine() { return 9; }"
    objects = native(tmp_path, "own.o", own, "-c")
    archive = native(tmp_path, "libm.so", "int fputc() { return 5; }", "-shared")
    flags = f"{objects} {archive} -rdynamic -Wl,--defsym=ungetc=mine"
    forced = force(tmp_path, LOOKALIKES, "stdio", cflags=flags)
    assert forced.agrees().split("\n") == ["48", "7 7", "7 7", "9 7", "7 7", "5 7", "1049 7", "2 7", ""]
    assert "stdio" in forced.changes("like_the_runtime")


REGISTERS = r"""
#include <printf.h>
#include <stdio.h>
static int print(FILE *f, const struct printf_info *info, const void *const *arguments) { return fputs("own", f); }
static int describe(const struct printf_info *info, size_t n, int *types, int *sizes) { return *types = PA_INT, 1; }
__attribute__((constructor)) static void start(void) { register_printf_specifier('o', print, describe); }
"""
PRINTS = r"""
#include <stdio.h>
int main(int argc, char **argv) { putchar('a'), printf("%o", argc), putchar('b'); }
"""


@pytest.mark.parametrize(("name", "flag"), [("own.o", "-c"), ("libown.so", "-shared")])
def test_conversions_that_other_files_of_the_link_register(tmp_path, name, flag):
    forced = force(tmp_path, PRINTS, "stdio", cflags=str(native(tmp_path, name, REGISTERS, flag)))
    assert forced.agrees() == "aownb"


THROUGH_STDIO = r"""
#include <cstdio>
#include <iostream>
extern "C" int putc(int byte, FILE *f) { return fputc(byte + 1, f); }
int main() { std::cout.put('a').put('b').put('c'); }
"""


def test_cxx_streams_go_through_the_programs_own_stdio(tmp_path):
    assert force(tmp_path, THROUGH_STDIO, "stdio", suffix=".cpp").agrees() == "bcd"


PINNED = r"""
#include <pthread.h>
#include <stdio.h>
#ifdef __x86_64__
__asm__(".symver pthread_join, pthread_join@GLIBC_2.2.5");
#else
__asm__(".symver pthread_join, pthread_join@GLIBC_2.17");
#endif
double work(int n) {
    char text[40], word[40];
    double value;
    if (n < 0) pthread_join(n, 0);
    snprintf(text, sizeof text, "%d.5 w", n), sscanf(text, "%lf %s", &value, word), putc(*word, stdout);
    return value;
}
"""


def test_a_shared_library_needs_no_newer_glibc_than_before(tmp_path):
    (tmp_path / "work.c").write_text(PINNED)
    (tmp_path / "main.c").write_text("double work(int); int main(void) { return work(3) != 3.5; }")
    build = "cc -O2 -fPIC -shared work.c -o libwork.so && cc main.c ./libwork.so -o main"
    settings = {"build": build, "binary": ["libwork.so"], "train": "./main", "force": "stdio"}
    result = optimize(Settings.of({**settings, "output": tmp_path / "ours.so"}), tmp_path, Progress())
    assert result.applied["stdio"] >= 2
    clang("-O2", "-fPIC", "-shared", "-fuse-ld=lld", tmp_path / "work.c", "-o", tmp_path / "theirs.so")
    ours, theirs = (
        {*re.findall(rb"GLIBC_[\d.]+", (tmp_path / f).read_bytes())} for f in ("ours.so", "theirs.so")
    )
    assert ours <= theirs
