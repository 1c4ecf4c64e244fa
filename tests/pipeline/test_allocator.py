"""With the real mimalloc, whose source is fetched once."""

import json
import re
from pathlib import Path

import pytest

from hotpave import HotpaveError, apply, optimize
from hotpave.build.allocator import with_mimalloc
from hotpave.build.huge_pages import with_huge_pages
from hotpave.model.errors import ToolError
from hotpave.model.progress import Progress
from hotpave.model.recipe import HugePages
from hotpave.report.summary import summary
from hotpave.toolchain import clang
from hotpave.toolchain.mimalloc import source_folder
from support.commands import hotpave, refusal
from support.projects import captured, compile_program, shell, write_tree
from support.tools import lacking

# The C library allocates what the program frees, and the other way round.
MIXING = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    char *kept[999] = {0}, *line = (char *)malloc(1);
    size_t size = 1, sum = 0;
    for (long i = 0; i < atol(argv[1]); i++) {
        free(kept[i * 7 % 999]);
        sum += *(kept[i * 7 % 999] = strdup(&"some text of some length"[i % 20]));
    }
    FILE *file = fmemopen((char *)"a line that outgrows its block\n", 31, "r");
    printf("%zu %zd", sum, getline(&line, &size, file));
    free(line);
#ifdef ALSO
    ALSO;
#endif
}
"""
OWN_MALLOC = r"""
static char pool[1 << 20], *next = pool;
void *malloc(unsigned long size) { return (next += size + 15 & -16) - (size + 15 & -16); }
void free(void *block) {}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    try:
        source_folder(Progress())
    except HotpaveError as error:
        lacking(str(error))
    monkeypatch.chdir(write_tree(tmp_path / "project", {"a.c": MIXING, "own.c": OWN_MALLOC}))


def uses_mimalloc(command):
    return "mimalloc: " in shell(f"MIMALLOC_VERBOSE=1 {command} 2>&1")


def test_it_is_linked_statically_and_applied_again():
    Path("hotpave.toml").write_text('allocator = "mimalloc"')
    done = hotpave(".", "optimize", "a.c", "--train", "{bin} 999", "--force", "huge-pages", "-o", "fast")
    assert "MIT licence" in done.stdout
    assert uses_mimalloc("./fast 9")
    assert json.loads(Path("fast.recipe.json").read_text())["programs"]["program"]["allocator"] == "mimalloc"
    apply("fast.recipe.json", "again")
    assert Path("again").read_bytes() == Path("fast").read_bytes()
    clang("a.c", "-O3", "-o", "plain", cwd=Path.cwd())
    assert shell("./fast 99999") == shell("./plain 99999")

    def needs(name):
        newest = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", Path(name).read_bytes())))
        return newest, re.findall(r"NEEDED.*", shell(f"readelf -d {name}"))

    assert needs("fast") == needs("plain")


@pytest.mark.parametrize("cflags", ["", "-static"])
def test_new_still_throws_and_threads_free_each_others_blocks(tmp_path, cflags):
    source = r"""
    #include <cstdio>
    #include <new>
    #include <thread>
    void *volatile block;
    int main() {
        std::thread([] { block = new char[9 << 20]; }).join();
        delete[] (char *)block;
        try { block = operator new(1ul << 62); } catch (std::bad_alloc &) { printf("thrown"); }
    }"""
    Path("a.cpp").write_text(source)
    (program,) = captured(Path.cwd(), tmp_path / "scratch", files=("a.cpp",), cflags=cflags).programs
    binary = compile_program(
        with_mimalloc(with_huge_pages(program, HugePages(heap=0, blocks=64))), tmp_path / "out"
    )
    assert shell(binary) == "thrown"
    assert uses_mimalloc(binary)


def test_its_corner_cases_are_those_of_the_c_library(tmp_path):
    source = r"""
    #include <errno.h>
    #include <malloc.h>
    #include <stdio.h>
    #include <stdlib.h>
    #define SHOW(call, alignment) { errno = 0; char *block = call; \
        printf("%s %d %ld %d\n", #call, !block, (long)block % alignment, errno); }
    int main() {
        printf("%d\n", errno);
        volatile size_t vast = -1ul / 4, odd = 48;
        for (int size = 0; size < 42; size += 3) {
            void *out;
            SHOW(malloc(size), 16) SHOW(calloc(size, 1), 16) SHOW(realloc(0, size), 16)
            SHOW(realloc(malloc(999), size), 16) SHOW(reallocarray(malloc(9), size, 1), 16)
            SHOW(memalign(odd, size), 64) SHOW(memalign(size % 2, size), 16) SHOW(aligned_alloc(8, size), 16)
            SHOW(valloc(size), 4096) SHOW(pvalloc(size), 4096) SHOW(posix_memalign(&out, 8, size) ? 0 : out, 16)
            printf("%d\n", posix_memalign(&out, size, 1));
        }
        SHOW(malloc(vast), 1) SHOW(calloc(vast, 8), 1) SHOW(realloc(malloc(1), vast), 1)
        SHOW(reallocarray(0, vast, 8), 1) SHOW(aligned_alloc(64, vast), 1) SHOW(memalign(-1ul, 1), 1)
        SHOW(pvalloc(-1ul), 1) SHOW(malloc(300 << 20), 16) SHOW(memalign(64 << 20, 1), (64 << 20))
    }"""
    Path("a.c").write_text(source)
    (program,) = captured(Path.cwd(), tmp_path / "scratch", files=("a.c",), cflags="-w -fno-builtin").programs
    ours, theirs = (
        compile_program(each, tmp_path / name)
        for name, each in (("ours", with_mimalloc(program)), ("theirs", program))
    )
    assert shell(ours).splitlines() == shell(theirs).splitlines()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ("$CC -shared -fPIC a.c -o out", "is a shared library"),
        ("$CC a.c own.c -o out", "has its own malloc"),
        ("$CC -shared -fPIC own.c -o libown.so && $CC a.c -L. -lown -o out", "own malloc, from libown.so"),
        ("$CC a.c -DALSO='mallinfo2()' -include malloc.h -o out", "calls mallinfo2"),
        ("$CC a.c -DALSO='dlopen(0, RTLD_NOW | RTLD_DEEPBIND)' -include dlfcn.h -o out", "RTLD_DEEPBIND"),
        ("$CC a.c -DALSO='prctl(PR_SET_SECCOMP, 1)' -include sys/prctl.h -o out", "seccomp"),
        (
            "echo '{ global: *alloc; free; local: *; };' > map && $CC a.c -Wl,--version-script=map -o out",
            "hides its symbols",
        ),
    ],
)
def test_it_is_refused_where_it_cannot_work(build, cause):
    with pytest.raises(HotpaveError, match=cause):
        optimize(build=build, binary="out", train="{bin} 9", allocator="mimalloc", output="fast")


def test_setup_says_where_the_source_is():
    assert str(source_folder(Progress())) in hotpave(".", "setup", "--mimalloc").stdout


def test_a_missing_source_and_an_unknown_name_are_named():
    command = ("optimize", "a.c", "--train", "{bin} 9", "-o", "fast", "--allocator")
    assert "src/static.c" in refusal(Path.cwd(), *command, "mimalloc", env={"HOTPAVE_MIMALLOC": "."})
    assert "'mimalloc'" in refusal(Path.cwd(), *command, "jemalloc")


def test_its_gain_is_measured_but_it_is_not_linked_unasked(monkeypatch):
    monkeypatch.setattr("hotpave.measure.duel.MOST_ROUNDS", 4)
    monkeypatch.setattr("hotpave.pipeline.steps.verify.RACE_ROUNDS", 2)
    monkeypatch.setattr("hotpave.pipeline.steps.allocator._library_share", lambda *_: 0.5)
    result = optimize("a.c", train="{bin} 5000000", budget=0.01, output="fast")
    assert result.mimalloc_gain
    assert "`--allocator mimalloc`" in summary(result)
    assert "mimalloc" not in result.applied
    assert not uses_mimalloc("./fast 9")


def test_a_program_that_does_not_allocate_is_not_timed_with_it(monkeypatch):
    monkeypatch.setattr("hotpave.pipeline.steps.verify.RACE_ROUNDS", 2)
    monkeypatch.setattr("hotpave.pipeline.steps.allocator._library_share", lambda *_: 0.5)
    Path("fill.c").write_text(
        "#include <string.h>\nchar bytes[1 << 20];\n"
        "int main(int n, char **v) { for (int i = 0; i < 6000; i++) memset(bytes, i + bytes[i], 999999 / n); }"
    )
    assert optimize("fill.c", train="{bin}", budget=0.01, output="fast").mimalloc_gain is None


@pytest.mark.parametrize("fault", ["no source", "no link"])
def test_a_default_run_fetches_nothing_and_outlives_the_timing(tmp_path, monkeypatch, fault):
    def fail(*_):
        raise ToolError("no link")

    monkeypatch.setattr("hotpave.pipeline.steps.verify.RACE_ROUNDS", 2)
    monkeypatch.setattr("hotpave.pipeline.steps.allocator._library_share", lambda *_: 0.5)
    monkeypatch.setattr("hotpave.toolchain.debian.fetch_index", lambda _: pytest.fail("it fetched"))
    if fault == "no source":
        monkeypatch.delenv("HOTPAVE_MIMALLOC", raising=False)
        monkeypatch.setattr("hotpave.toolchain.mimalloc._home", lambda: tmp_path / "absent")
    else:
        monkeypatch.setattr("hotpave.pipeline.steps.allocator.allocator_obstacle", fail)
    result = optimize("a.c", train="{bin} 5000000", budget=0.01, output="fast")
    assert result.mimalloc_gain is None
    assert any("mimalloc" in note for note in result.notes)
