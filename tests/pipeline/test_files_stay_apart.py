"""What a program relies on in being compiled file by file stays true. The reference is its own build, by GCC."""

import platform
from dataclasses import dataclass
from pathlib import Path

import pytest

from hotpave.model.progress import Progress
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.pipeline.apply import apply
from hotpave.pipeline.optimize import optimize
from hotpave.toolchain import find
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


SHAPED = {
    "shape.h": SHAPE,
    "size.c": '#include "shape.h"\nlong size(struct shape *s) { return s->size; }',
    "value.c": """#include "shape.h"
        long size(struct shape *); long value(long n) { struct shape s = {3, n}; return n < 10 ? size(&s) : 0; }""",
}


def test_files_that_share_a_type_which_depends_on_the_compiler_go_the_same_way(both):
    command = "gcc -O2 main.c value.c size.c -o prog"
    built = both(command, SHAPED)
    assert not built.result.as_built and built.agree(4) == "4"
    built = both(command, SHAPED, keep="size.c")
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


def test_an_inline_function_that_a_macro_varies(both):
    file = '#define K %d\n#include "power.h"\nlong %s(long n) { return power(n); }'
    files = {
        "power.h": "inline long power(long n) { long x = 1; while (n--) x = x * K % 1009; return x; }",
        "one.cc": file % (3, "one"),
        "two.cc": file % (5, "two"),
        "value.cc": 'long one(long), two(long); extern "C" long value(long n) { return one(n) * 1000 + two(n % 10); }',
    }
    built = both("g++ -O2 one.cc two.cc value.cc main.c -o prog", files)
    assert not built.result.as_built and built.agree(4) == "81625"


def test_an_exception_passes_through_c(both):
    files = {
        "call.c": "long check(long); long call(long n) { return check(n) + 1; }",
        "value.cc": """extern "C" long call(long);
            extern "C" long check(long n) { if (n == 5) throw n; return n; }
            extern "C" long value(long n) {
                long sum = 0;
                for (int i = 0; i < 300; i++) try { sum += call(n); } catch (long) { sum++; }
                return sum;
            }""",
    }
    built = both("gcc -O2 -c call.c && g++ -O2 main.c value.cc call.o -o prog", files)
    assert not built.result.as_built and built.agree(5) == "300"


@pytest.mark.parametrize(
    ("compiler", "printed"),
    [("gcc", "77"), (find().path("clang"), "17"), ("gcc -Wl,-Bsymbolic", "11")],
    ids=["gcc", "clang", "symbolic"],
)
def test_a_librarys_functions_can_be_interposed_where_they_could_before(both, tmp_path, compiler, printed):
    files = {
        "value.c": """long far(long); long near(long n) { return 1; }
            long value(long n) { long x = 0; while (n--) x += near(n) * 10 + far(n); return x; }""",
        "far.c": "long far(long n) { return 1; }",
        "other.c": "long near(long n) { return 7; } long far(long n) { return 7; }",
    }
    command = (
        f"{compiler} -O2 -fPIC -shared value.c far.c -o libv.so && gcc -fPIC -shared other.c -o other.so"
    )
    built = both(f"{command} && gcc -O2 main.c -L. -lv '-Wl,-rpath,$ORIGIN' -o prog", files)
    assert not built.result.as_built
    assert built.agree(1, under=["env", f"LD_PRELOAD={tmp_path}/own/other.so"]) == printed


def test_an_iso_standard_keeps_gcc_from_fusing(both):
    value = "long value(long n) { double x = 1. / n; return n < 99 ? (x * x - 0.01) * 0x1p70 : 0; }"
    is_x86 = platform.machine() == "x86_64"
    built = both(
        f"gcc -O2 -std=c11 -c value.c {'-mfma' * is_x86} && gcc -O2 main.c value.o -o prog",
        {"value.c": value},
    )
    assert not built.result.as_built
    assert built.agree(10, under=[need("qemu-x86_64"), "-cpu", "max"] if is_x86 else ()) == "2048"


@pytest.mark.parametrize(
    ("flag", "line", "reason"),
    [
        ("-funsigned-bitfields", "", "flag -funsigned-bitfields"),
        ("-fnon-call-exceptions", "", "flag -fnon-call-exceptions"),
        ("", "#pragma scalar_storage_order big-endian", "pragma scalar_storage_order"),
    ],
)
def test_what_clang_would_pass_over_in_silence(both, flag, line, reason):
    files = {"value.c": f"{line}\nlong value(long n) {{ return n; }}"}
    built = both(f"gcc -O2 {flag} -c value.c && gcc -O2 main.c value.o -o prog", files)
    assert reason in built.result.as_built["value.c"]


def test_a_header_that_is_precompiled_as_cmake_has_clang_do_it(both):
    clang = find().path("clang")
    files = {
        "all.h": "#pragma once\nenum { THREE = 3 };",
        "value.c": "long value(long n) { return n * THREE; }",
    }
    uses = "-Xclang -include-pch -Xclang all.pch -Xclang -include -Xclang all.h"
    built = both(
        f"{clang} -O2 -x c-header all.h -o all.pch && {clang} -O2 {uses} main.c value.c -o prog", files
    )
    assert not built.result.as_built and built.agree(2) == "6"


def test_wrap_lets_a_strong_definition_override_a_weak_one(both):
    files = {
        "weak.c": "__attribute__((weak)) long work(void) { return 1; } long inner(void) { return work(); }",
        "strong.c": "long work(void) { return 4; }",
        "value.c": """long work(void), inner(void); long __wrap_work(void) { return 9; }
            long value(long n) { return work() * 10 + inner(); }""",
    }
    assert both("gcc -O2 main.c value.c weak.c strong.c -Wl,--wrap=work -o prog", files).agree(0) == "94"


def test_archives_give_the_members_that_gnu_ld_takes_in_its_order(both):
    starts = (
        "extern long order; __attribute__((constructor)) static void start(void) { order = order * 10 + %d; }"
    )
    files = {
        "early.c": "long pick(void) { return 1; }",
        "a.c": starts % 1 + "long pick(void); long a(void) { return pick(); }",
        "b.c": starts % 2 + "long a(void); long b(void) { return a(); }",
        "c.c": starts % 3 + "long c(void) { return 0; }",
        "late.c": "long pick(void) { return 2; }",
        "common.c": "long common = 5;",
        "value.c": """long b(void), c(void), order, common;
            long value(long n) { return n < 10 ? order * 100 + (b() + c()) * 10 + common : 0; }""",
    }
    command = (
        "gcc -O2 -fcommon -c *.c && ar rc 1.a early.o && ar rc 2.a a.o b.o c.o && ar rc 3.a late.o common.o"
        " && gcc -fuse-ld=bfd main.o value.o 1.a 2.a 3.a -o prog"
    )
    assert both(command, files).agree(0) == "23125"


def test_dead_code_may_call_what_is_defined_nowhere(both):
    value = """long missing(void); long dead(void) { return missing(); }
        static const long entry __attribute__((used, section("table"))) = 4; extern const long __start_table[];
        long value(long n) { return n + *__start_table; }"""
    built = both("gcc -O2 -ffunction-sections -Wl,--gc-sections main.c value.c -o prog", {"value.c": value})
    assert not built.result.as_built and built.agree(1) == "5"


@pytest.mark.parametrize(
    "command",
    [
        "gcc -O2 -fplan9-extensions -c size.c && gcc -O2 main.c value.c size.o -o prog",
        "gcc -O2 -fPIC -shared size.c value.c -o libv.so"
        " && gcc -O2 main.c -L. -lv '-Wl,-rpath,$ORIGIN' -include shape.h -o prog",
    ],
    ids=["a file that clang refuses", "a library's user"],
)
def test_a_disputed_header_binds_files_to_code_that_clang_never_sees(both, command):
    built = both(command, SHAPED)
    assert any("value.c" in name and "shape.h" in why for name, why in built.result.as_built.items())
    assert built.agree(4) == "4"


def test_both_compilers_objects_share_the_static_of_an_inline_function(both):
    files = {
        "text.h": "#include <string>\ninline std::string &text() { static std::string one; return one; }",
        "cold.cc": '#include "text.h"\nvoid add() { text() += "abc"; }',
        "value.cc": """#include "text.h"
            void add(); extern "C" long value(long n) { if (n < 10) add(); return text().size(); }""",
    }
    built = both("g++ -O2 value.cc cold.cc main.c -o prog", files)
    assert built.result.as_built == {"cold.cc": "no workload ran it"} and built.agree(1) == "3"
