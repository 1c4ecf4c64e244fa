import re
import signal
import subprocess

import pytest

from hotpave.analysis.library import GLIBC, LIBRARY, OLD_GLIBC, OTHER
from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.passes import driver
from hotpave.passes.stdio import PASS
from hotpave.pipeline import optimize as pipeline
from hotpave.toolchain import clang
from hotpave.toolchain.compile import generate_code, optimize
from support.forcing import force
from support.kernels.stdio import READS, WRITES, program_of
from support.machines import Specimen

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
    module = Module.parse(specimen.code.bitcode)
    assert module.find_function("__fprintf_chk")
    assert apply_everywhere(module) >= len(WRITES) + len(READS)
    code = generate_code(optimize(module.bitcode(), "default<O1>"), *specimen.code.llc_flags, level=1)
    assert specimen.run(specimen.link("changed", code), 2) == specimen.run(specimen.plain, 2)


CORNERS = r"""
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <pthread.h>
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


LIBRARY_SOURCE = r"""
#include <stdio.h>
double work(int n) {
    char text[40], word[40];
    double value;
    snprintf(text, sizeof text, "%d.5 w", n), sscanf(text, "%lf %s", &value, word), putc(*word, stdout);
    return value;
}
"""


def test_a_shared_library_needs_no_newer_glibc_than_before(tmp_path):
    (tmp_path / "work.c").write_text(LIBRARY_SOURCE)
    (tmp_path / "main.c").write_text("double work(int); int main(void) { return work(3) != 3.5; }")
    build = "cc -O2 -fPIC -shared work.c -o libwork.so && cc main.c ./libwork.so -o main"
    settings = {"build": build, "binary": ["libwork.so"], "train": "./main", "force": "stdio"}
    result = pipeline.optimize(
        Settings.of({**settings, "output": tmp_path / "ours.so"}), tmp_path, Progress()
    )
    assert result.applied["stdio"] >= 2
    clang("-O2", "-fPIC", "-shared", "-fuse-ld=lld", tmp_path / "work.c", "-o", tmp_path / "theirs.so")
    ours, theirs = (
        {*re.findall(rb"GLIBC_[\d.]+", (tmp_path / f).read_bytes())} for f in ("ours.so", "theirs.so")
    )
    assert ours <= theirs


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
        declare i32 @printf(ptr, ...)
        define void @f(i32 %n) {attributes} {{
            call i32 (ptr, ...) @printf(ptr @format, i32 %n)
            ret void
        }}""")
    assign_sites(module.function("f"))
    (finding,) = driver.find(PASS, module.function("f"), FunctionProfile())
    assert reason in finding.obstacle if reason else not finding.obstacle
