"""What a program relies on in being compiled file by file stays true. The reference is its own build, by GCC."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from hotpave.model.progress import Progress
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.pipeline.apply import apply
from hotpave.pipeline.optimize import optimize
from support.commands import output_of
from support.projects import shell, write_tree
from support.tools import need, x86_only

PRINTS = """#include <stdio.h>
#include <stdlib.h>
#ifdef __cplusplus
extern "C"
#endif
long value(long);
int main(int argc, char **argv) { printf("%ld\\n", value(atol(argv[1]))); }
"""


@dataclass
class Both:
    result: Result
    ours: Path
    theirs: Path

    def agree(self, *arguments, under=()):
        printed = output_of(*under, self.theirs, *arguments)
        assert output_of(*under, self.ours, *arguments) == printed
        return printed.strip()


@pytest.fixture
def both(tmp_path):
    def build(command, files, train="{bin} 1000", **options):
        need("gcc")
        root, own = (write_tree(tmp_path / name, {"main.c": PRINTS} | files) for name in ("project", "own"))
        shell(command, own)
        options = {"build": command, "binary": "prog", "train": train, "force": "cpu-clone"} | options
        result = optimize(Settings.of(options | {"output": tmp_path / "fast"}), root, Progress())
        return Both(result, tmp_path / "fast", own / "prog")

    return build


# It has a loop, so hotpave would rather not inline it, and its address is taken too.
SUM = """inline float sum(const float *v, long n) { float s = 0; while (n--) s += v[n] > 2 ? v[n] : 2; return s; }
float wide(const float *, long);
extern float (*volatile seen_wide)(const float *, long);
"""


@x86_only
@pytest.mark.parametrize("train", ["{bin} 1000", "{bin} -1000"], ids=["both run", "one is cold"])
def test_an_inline_function_of_an_avx2_file_does_not_serve_a_generic_one(both, train):
    files = {
        "sum.h": SUM,
        "wide.cc": """#include "sum.h"
            float wide(const float *v, long n) { return sum(v, n); }
            float (*volatile seen_wide)(const float *, long) = sum;""",
        "value.cc": """#include "sum.h"
            float v[2000];
            extern "C" long value(long n) {
                if (n > 0 && __builtin_cpu_supports("avx2")) return wide(v, n) + (seen_wide == sum);
                return sum(v, n < 0 ? -n : n) + (seen_wide == sum);
            }""",
    }
    command = "g++ -O3 -mavx2 -c wide.cc && g++ -O3 -c value.cc && g++ -O3 wide.o value.o main.c -o prog"
    built = both(command, files, train)
    assert "value.cc" not in built.result.as_built
    assert built.agree(100, under=[need("qemu-x86_64"), "-cpu", "Nehalem"]) == "201"


def test_an_inline_function_keeps_the_floating_point_flags_of_its_file(both):
    files = {
        "count.h": "inline long nans(const double *v, long n) { long c = 0; while (n--) c += v[n] != v[n]; return c; }",
        "fast.cc": '#include "count.h"\nlong fast(const double *v, long n) { return nans(v, n); }',
        "value.cc": """#include "count.h"
            long fast(const double *, long); double v[2000];
            extern "C" long value(long n) {
                long before = fast(v, n);
                if (n < 10) v[0] = __builtin_nan("");
                return before + nans(v, n);
            }""",
    }
    command = "g++ -O3 -ffast-math -c fast.cc && g++ -O3 fast.o value.cc main.c -o prog"
    built = both(command, files)
    assert not built.result.as_built and built.agree(5) == "1"


def test_two_classes_of_one_name(both):
    helper = """struct Helper { long step(long x) { return x %s; }
            long get(long n) { long x = 1; for (long i = 0; i < n; i++) x = step(x) %% 1009; return x; } };
        long %s(long n) { return Helper().get(n); }"""
    files = {
        "one.cc": helper % ("+ 1", "one"),
        "two.cc": helper % ("* 11", "two"),
        "value.cc": 'long one(long), two(long); extern "C" long value(long n) { return one(n) * 10000 + two(n); }',
    }
    built = both("g++ -O3 one.cc two.cc value.cc main.c -o prog", files)
    assert not built.result.as_built and built.agree(2) == "30121"


def test_statics_of_one_name_are_each_optimized_and_keep_that_name(both):
    file = """__attribute__((noinline)) static long mix(long n) {
            long x = %d; while (n--) x = x * 5 %% 1013; return x; }
        long %s(long n) { return mix(n) + mix(n / 2); }"""
    files = {
        "a/mix.c": file % (1, "one"),
        "b/mix.c": file % (2, "two"),
        "value.c": "long one(long), two(long); long value(long n) { return one(n) * 10000 + two(n); }",
    }
    built = both("gcc -O2 a/mix.c b/mix.c value.c main.c -o prog", files, force="unroll,layout")
    assert [each.changes for each in built.result.functions if each.title == "mix"] == [("unroll",)] * 2
    assert shell(f"nm -j {built.ours}").split().count("mix") == 2
    built.agree(77)


def test_wrap_leaves_calls_alone_in_the_file_that_defines_the_function(both):
    files = {
        "work.c": """__attribute__((noinline)) long work(long x) { return x * 7; }
            long inner(long x) { return work(x); }""",
        "value.c": """long work(long), inner(long), __real_work(long);
            long __wrap_work(long x) { return __real_work(x) + 1000; }
            long value(long x) { return work(x) * 10000 + inner(x); }""",
    }
    built = both("gcc -O2 main.c value.c work.c -Wl,--wrap=work -o prog", files)
    assert list(built.result.as_built) == ["work.c"] and built.agree(1) == "10070007"


def test_a_wrapper_that_only_added_code_calls_is_kept(both):
    value = """void *__real_malloc(long); void *__wrap_malloc(long size) { return __real_malloc(size); }
        long value(long x) { return x + 1; }"""
    built = both("gcc -O2 -w main.c value.c -Wl,--wrap=malloc -o prog", {"value.c": value})
    assert not built.result.as_built and built.agree(1) == "2"


FIBER = """#include <pthread.h>
#include <ucontext.h>
int *worker(void);
static ucontext_t fiber, back; static char stack[1 << 16]; static long sum, turns[2];
static pthread_barrier_t barrier;
static void body(void) { for (;;) sum += *worker(), swapcontext(&fiber, &back); }
static void *run(void *id) {
    *worker() = (long)id + 1;
    for (long turn = 0; turn < 2; turn++, pthread_barrier_wait(&barrier))
        for (long i = 0; turn == (long)id && i < turns[turn]; i++) swapcontext(&back, &fiber);
    return 0;
}
long value(long n) {
    pthread_t threads[2];
    turns[0] = 1000, turns[1] = 1000 - n;
    getcontext(&fiber), fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, body, 0), pthread_barrier_init(&barrier, 0, 2);
    for (long i = 0; i < 2; i++) pthread_create(threads + i, 0, run, (void *)i);
    for (long i = 0; i < 2; i++) pthread_join(threads[i], 0);
    return sum;
}
"""


def test_a_thread_locals_accessor_stays_a_call_where_fibers_change_threads(both):
    files = {"value.c": FIBER, "worker.c": "static __thread int id; int *worker(void) { return &id; }"}
    built = both("gcc -O2 -fPIC -pthread main.c value.c worker.c -o prog", files)
    assert not built.result.as_built and built.agree(500) == "2000"


ASSEMBLY = {
    "a label in a function": (
        'long twist(long x) { __asm__ volatile("twist_here:"); return x + 3; }',
        "defines the label twist_here",
    ),
    "an included file": (
        '__asm__(".pushsection .rodata\\nblob: .incbin \\"blob\\"\\n.globl blob\\n.popsection");\n'
        "extern const char blob[]; long twist(long x) { return x + *blob - '0'; }",
        "blob",
    ),
    "a macro": (
        '__asm__(".macro nothing\\n.endm");\nlong twist(long x) { __asm__ volatile("nothing"); return x + 3; }',
        None,
    ),
    "a local symbol": (
        '__asm__(".pushsection .data\\nthree: .quad 3\\n.popsection");\n'
        'extern long three __attribute__((visibility("hidden"))); long twist(long x) { return x + three; }',
        "uses three",
    ),
    "a constant": (
        '__asm__(".set none, 0");\nlong twist(long x) { __asm__ volatile(".skip none"); return x + 3; }',
        None,
    ),
    "a global symbol": (
        '__asm__(".pushsection .data\\n.globl three\\nthree: .quad 3\\n.popsection");\n'
        "extern long three; long twist(long x) { return x + three; }",
        None,
    ),
}


@pytest.mark.parametrize("kind", ASSEMBLY)
def test_assembly_keeps_what_it_needs_of_its_file(both, kind):
    source, reason = ASSEMBLY[kind]
    value = "long twist(long); long value(long n) { long x = 0; while (n--) x = twist(twist(x)); return x; }"
    files = {"twist.c": source, "value.c": value, "data/blob": "3"}
    built = both("gcc -O2 -Wa,-Idata main.c value.c twist.c -o prog", files)
    assert built.agree(5) == "30" and list(built.result.as_built) == ["twist.c"] * bool(reason)
    assert not reason or reason in built.result.as_built["twist.c"]


def test_one_file_with_a_short_wchar(both):
    value = (
        'static const unsigned short *text = (const void *)L"abc"; long value(long n) { return text[n % 3]; }'
    )
    command = "gcc -O2 -fshort-wchar -c value.c && gcc -O2 main.c other.c value.o -o prog"
    built = both(command, {"value.c": value, "other.c": "int other;"})
    assert list(built.result.as_built) == ["value.c"] and built.agree(1) == "98"


def test_a_configure_step_reads_a_real_object(both):
    probe = "gcc -c probe.c && if grep -q EGIB probe.o; then echo 1; else echo 2; fi > order.h"
    files = {
        "probe.c": "int word[] = {0x42494745, 0};",
        "value.c": 'long value(long n) { return\n#include "order.h"\n; }',
    }
    built = both(f"{probe} && gcc -O2 ./main.c ./value.c -o prog && rm order.h", files, force="layout")
    assert built.agree(0) == "1" and not built.result.as_built and not built.result.layout.refused


def test_the_file_that_clang_compiles_to_another_meaning_is_found_and_kept(both):
    files = {
        "order.c": "long order(void) { return __GNUC__; }",
        "value.c": "long order(void), more(long); long value(long n) { return more(n) + order(); }",
        "more.c": "long more(long n) { long x = 0; while (n--) x = x * 3 % 101 + 1; return x; }",
    }
    built = both("gcc -O2 more.c order.c value.c main.c -o prog", files)
    assert list(built.result.as_built) == ["order.c"] and "differs" in built.result.as_built["order.c"]
    assert built.result.written == "hotpave" and built.agree(9)
    again = built.ours.with_name("again")
    apply(built.result.recipe, again, Progress(), strict=True)
    assert again.read_bytes() == built.ours.read_bytes()


SHAPE = """#ifdef __clang__
typedef int count;
#else
typedef long count;
#endif
struct shape { count sides, size; };
"""


def test_files_that_share_a_type_which_depends_on_the_compiler_go_the_same_way(both):
    files = {
        "shape.h": SHAPE,
        "size.c": '#include "shape.h"\nlong size(struct shape *s) { return s->size; }',
        "value.c": """#include "shape.h"
            long size(struct shape *);
            long value(long n) { struct shape s = {3, n}; return n < 10 ? size(&s) : 0; }""",
    }
    command = "gcc -O2 main.c value.c size.c -o prog"
    built = both(command, files)
    assert not built.result.as_built and built.agree(4) == "4"
    built = both(command, files, keep="size.c")
    assert (
        list(built.result.as_built) == ["value.c", "size.c"] and "shape.h" in built.result.as_built["value.c"]
    )
    assert built.agree(4) == "4"


def test_a_file_that_never_ran_stays_as_built_if_the_build_optimized_it(both):
    cold = "long %s(long n) {\n#ifdef __clang__\nn += 10;\n#endif\nreturn n; }"
    files = {
        "value.c": "long fast(long), slow(long); long value(long n) { return n < 10 ? fast(n) * 100 + slow(n) : 0; }",
        "fast.c": cold % "fast",
        "slow.c": cold % "slow",
    }
    built = both("gcc -c slow.c && gcc -O2 main.c value.c fast.c slow.o -o prog", files)
    assert built.result.as_built == {"fast.c": "no workload ran it"}
    assert output_of(built.ours, 1) == "111\n"


def test_code_crosses_files_and_archives(both, tmp_path):
    files = {
        "step.c": "long step(long x) { return x * 33 % 1021; }",
        "unused.c": "long missing(void); long unused(void) { return missing(); }",
        "value.c": "long step(long); long value(long n) { long x = 1; while (n--) x = step(x); return x; }",
    }
    command = (
        "gcc -O2 -c step.c unused.c && ar rc libs.a unused.o step.o && gcc -O2 main.c value.c -L. -ls -o prog"
    )
    built = both(command, files)
    assert built.agree(12) and not built.result.as_built
    assert {each.name for each in built.result.functions} <= {"main", "value"}
