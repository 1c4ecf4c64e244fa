import re
import signal
import subprocess

import pytest

from hotpave.analysis.library import GLIBC, OLD_GLIBC, OTHER
from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.ir.marks import IN_LIBRARY, LIBRARY
from hotpave.model.profile import FunctionProfile
from hotpave.passes import driver
from hotpave.passes.libcalls.stdio import PASS
from hotpave.toolchain import clang
from hotpave.toolchain.compile import generate_code, optimize
from support.commands import output_of
from support.forcing import force
from support.kernels.stdio import READS, WRITES, program_of
from support.machines import Specimen
from support.tools import need, x86_only

EVERYTHING = program_of(WRITES, READS)


def apply_everywhere(module):
    count = 0
    for function in module.definitions:
        assign_sites(function)
        findings = driver.find(PASS, function, FunctionProfile())
        count += driver.apply(PASS, function, driver.wherever_legal(PASS, findings))
    return count


def test_results_and_transfers_are_the_same_in_every_buffering_mode(tmp_path):
    forced = force(tmp_path, EVERYTHING, "stdio", "{bin} 1")
    assert forced.applied["stdio"] >= len(WRITES) + len(READS)
    for seed in range(2, 12):
        forced.agrees(seed)


def test_fortified_calls_on_aarch64(tmp_path):
    specimen = Specimen(tmp_path, EVERYTHING, "aarch64", flags=["-D_FORTIFY_SOURCE=2"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    assert module.find_function("__fprintf_chk")
    assert apply_everywhere(module) >= len(WRITES) + len(READS)
    code = generate_code(optimize(module.bitcode(), "default<O1>"), *specimen.code.llc_flags, level=1)
    assert specimen.run(specimen.link("changed", code), 2) == specimen.run(specimen.plain, 2)


CORNERS = r"""
#include <cctype>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <pthread.h>
#include <unistd.h>
#define KERNEL extern "C" __attribute__((noinline))

KERNEL void *marks(void *stream) {
    for (int i = 0; i < 200000; i++) putc('x', (FILE *)stream), fprintf((FILE *)stream, "%d", i % 10);
    return 0;
}
KERNEL void threads() {
    FILE *f = tmpfile();
    pthread_t other;
    pthread_create(&other, 0, marks, f);
    marks(f);
    pthread_join(other, 0);
    printf("%ld\n", ftell(f));
}
/* Only exit() flushes it. */
KERNEL void never_closed(int count) {
    FILE *f = fdopen(1, "w");
    putc('a', f), putc('b', f), putc('0' + count, f);
}
KERNEL void wide(int number) {
    FILE *f = tmpfile();
    fputwc(L'a', f), fflush(f);
    printf("%d\n", fprintf(f, "%d", number));
}
KERNEL void into_itself(int number) {
    char text[40] = "abc";
    snprintf(text, sizeof text, "%s%d", text, number);
    puts(text);
}
KERNEL void overflows(int number) {
    char text[4];
    __builtin___sprintf_chk(text, 1, sizeof text, "%d", number);
    puts(text);
}
KERNEL void classes() {
    for (int c = -1; c < 256; c++)
        printf("%d %d %d %d %d %d %d %d %d %d %d %d %d\n", isupper(c), islower(c), isalpha(c), isxdigit(c), isspace(c),
               isprint(c), isgraph(c), isblank(c), iscntrl(c), ispunct(c), isalnum(c), tolower(c * 2), toupper(c));
}
KERNEL void buffered_by_lines_later(int number) {
    FILE *f = tmpfile();
    fputs("banner", f), setlinebuf(f);
    fprintf(f, "%d\n", number);
    printf("%ld\n", lseek(fileno(f), 0, SEEK_CUR));
}
KERNEL void reads_on(const char *no_format, ...) {
    va_list list;
    va_start(list, no_format);
    vprintf("%d ", list), vprintf("%d\n", list);
    printf("%d\n", fprintf(stdout, no_format, 1));
    va_end(list);
}
struct Farewell { ~Farewell() { puts("unwound"); } };
KERNEL int unwinds(FILE *f) {
    Farewell farewell;
    static char *line;
    static size_t size;
    for (int sum = 0;;) if ((sum += getline(&line, &size, f)) > 15) return sum;
}
static ssize_t runs_dry(void *calls, char *to, size_t) {
    if (!(*(int *)calls)--) pthread_exit(0);
    return memcpy(to, "a\nb\n", 4), 4;
}
int main(int argc, char **argv) {
    never_closed(argc), wide(argc), into_itself(argc), classes(), overflows(atoi(argv[1]));
    buffered_by_lines_later(argc), reads_on(argv[argc], 1, 2);
    int calls = 6;
    FILE *f = fopencookie(&calls, "r", {runs_dry});
    printf("%d\n", unwinds(f));
    threads();
    unwinds(f);
}
"""


@pytest.fixture(scope="module")
def corners(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corners")
    return force(folder, CORNERS, "stdio", "{bin} 1", suffix=".cpp")


def test_threads_wide_streams_unwinding_and_exit(corners):
    kernels = ("marks", "never_closed", "wide", "into_itself", "classes", "unwinds")
    kernels += ("buffered_by_lines_later", "reads_on")
    assert [name for name in kernels if "stdio" not in corners.changes(name)] == []
    printed = corners.agrees(123)
    assert "ab2" in printed
    assert printed.endswith("800000\nunwound\n")
    assert "invoke" in corners.ir("unwinds")
    assert not re.search(r"call .*@isalpha", corners.ir("classes"))


def test_a_fortified_overflow_still_aborts(corners):
    assert "stdio" in corners.changes("overflows")
    assert subprocess.run([corners.binary, "1234"], capture_output=True).returncode == -signal.SIGABRT


OWN = r"""
#include <stdio.h>
int __real_fputc(int, FILE *);
int __wrap_fputc(int c, FILE *f) { return __real_fputc(c + 1, f); }
__attribute__((noinline)) int ungetc(int c, FILE *f) { return printf("own %d\n", c); }
__attribute__((noinline)) void work(FILE *f) {
    for (int i = 0; i < 5; i++) fputc('a', stdout), putc('-', stdout), ungetc(getc(f) + fgetc(f), f);
}
int main(void) { work(fmemopen("0123456789abc", 13, "r")); }
"""


@pytest.mark.parametrize("linking", ["", "-static"])
def test_only_the_librarys_own_functions_are_bypassed(tmp_path, linking):
    (tmp_path / "mine.c").write_text("int fgetc(void *f) { return 7; }")
    clang("-c", tmp_path / "mine.c", "-o", tmp_path / "mine.o")
    forced = force(tmp_path, OWN, "stdio", cflags=f"{tmp_path / 'mine.o'} -Wl,--wrap=fputc {linking}")
    assert "b-own 55" in forced.agrees()
    assert "stdio" in forced.changes("work")
    refused = {each.reason for each in forced.candidates("work") if each.verdict == "not legal"}
    assert {"fgetc is not the C library's", "fputc is not the C library's"} <= refused


INTERPOSED = r"""
#include <cstdio>
#include <cstdlib>
#include <iostream>
#define KERNEL extern "C" __attribute__((noinline))
KERNEL void bytes(int count) { while (count--) putc('a', stdout); }
KERNEL void fields(int count) { while (count--) printf("%d", count); }
KERNEL double reals(const char *text) { return strtod(text, 0); }
KERNEL void through_c(int count) { while (count--) std::cout.put('b'); }
KERNEL void in_cxx(int count) { while (count--) std::cout << count; }
int main(int argc, char **argv) {
    bytes(argc + 4), fields(argc + 4), through_c(argc + 4), in_cxx(argc + 4);
    printf("%g", reals(argv[1]));
}
"""
REPLACEMENTS = {
    "putc": "int fputc(int, void *); int putc(int byte, void *f) { return fputc(byte - 32, f); }",
    "printf": "int putchar(int); int printf(const char *format, ...) { return putchar('?'); }",
    "strtod": "double strtod(const char *text, char **end) { return 42; }",
    "insertion": "int putchar(int); void *_ZNSolsEi(void *out, int number) { return putchar('!'), out; }",
}


@pytest.fixture(scope="module", params=["", "-fno-pic -no-pie"])
def interposable(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interposed")
    forced = force(folder, INTERPOSED, "stdio", "{bin} 1.5", cflags=request.param, suffix=".cpp")
    assert all(
        "stdio" in forced.changes(name) for name in ("bytes", "fields", "reals", "through_c", "in_cxx")
    )
    return forced


@pytest.mark.parametrize("name", REPLACEMENTS)
def test_fast_paths_step_aside_for_a_preloaded_function(interposable, tmp_path, monkeypatch, name):
    usual, library = interposable.agrees(1.5), tmp_path / "preloaded.so"
    clang(
        "-w", "-fno-builtin", "-shared", "-fPIC", "-xc", "-", "-o", library, stdin=REPLACEMENTS[name].encode()
    )
    monkeypatch.setenv("LD_PRELOAD", str(library))
    assert interposable.agrees(1.5) != usual


@pytest.mark.parametrize("function", ["strtod", "_ZNSo3putEc"])
def test_otherwise_the_library_is_not_called(interposable, function):
    script = ["-ex", "break main", "-ex", "run 1.5", "-ex", f"break {function}", "-ex", "continue"]
    ours, theirs = (
        output_of(need("gdb"), "-batch", *script, each)
        for each in (interposable.binary, interposable.original)
    )
    assert "exited normally" in ours and "exited normally" not in theirs


@x86_only
def test_the_check_at_start_up_runs_on_any_cpu(tmp_path):
    forced = force(tmp_path, INTERPOSED, "stdio", "{bin} 1.5", suffix=".cpp", level=["x86-64-v4"])
    listing = output_of(need("objdump"), "-d", forced.binary)
    checks = re.findall(r"<hotpave\.(?:check_library|code_around|widen_to).*>:\n((?:.+\n)+)", listing)
    assert checks and not re.search(r"\tv|%ymm", "".join(checks))
    assert output_of(need("qemu-x86_64"), "-cpu", "qemu64", forced.binary, 1.5) == forced.agrees(1.5)


@pytest.mark.parametrize(
    ("triple", "attributes", "text", "reason"),
    [
        ("gnu", f'"{LIBRARY}"="{GLIBC}"', "%5d", None),
        ("musl", "nounwind", "%5d", "not glibc"),
        ("gnu", f'"{LIBRARY}"="{OTHER}"', "%5d", "not glibc"),
        ("gnu", f'"{LIBRARY}"="{OLD_GLIBC}"', "%5d", "2.32"),
        ("gnu", '"no-builtins"', "%5d", "-fno-builtin"),
        ("gnu", "nounwind", "%'d", "left to the library"),
    ],
)
def test_refusals(triple, attributes, text, reason):
    module = Module.parse(f"""
        target triple = "x86_64-pc-linux-{triple}"
        @format = private constant [4 x i8] c"{text}\\00"
        declare i32 @printf(ptr, ...) "{IN_LIBRARY}"="yes"
        define void @f(i32 %n) {attributes} {{
            call i32 (ptr, ...) @printf(ptr @format, i32 %n)
            ret void
        }}""")
    assign_sites(module.function("f"))
    (finding,) = driver.find(PASS, module.function("f"), FunctionProfile())
    assert reason in finding.obstacle if reason else not finding.obstacle
