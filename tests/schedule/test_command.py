"""`hotpave schedule` from C to a run under qemu."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hotpave.model.errors import HotpaveError, PassError
from hotpave.schedule.command import schedule
from hotpave.schedule.model import Request
from hotpave.schedule.targets.hexagon import program
from support.tools import lacking, need

LOOPS = Path(__file__).parents[2] / "benchmarks/hexagon/loops"
CSMITH_HEADERS = Path("/usr/include/csmith")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    need("qemu-hexagon")
    monkeypatch.chdir(tmp_path)


def emulate(path, *arguments, timeout=20):
    done = subprocess.run(["qemu-hexagon", path, *arguments], capture_output=True, timeout=timeout)
    return done.returncode, done.stdout


def build(source, output, cflags="-nostdlib", effort=0.02, **options):
    return schedule(Request(sources=(source,), output=Path(output), cflags=cflags, effort=effort, **options))


def write(name, text):
    Path(name).write_text(text)
    return Path(name)


def test_the_command_gains_on_an_input_that_it_did_not_train_on_and_reports_it():
    command = [sys.executable, "-c", "from hotpave.cli.main import main; main()", "schedule"]
    options = ["--cflags=-nostdlib", "--train", "{bin} 1", "--check", "{bin} 2", "--effort", "0.1", "--json"]
    output = subprocess.check_output(
        [*command, LOOPS / "strcmp.c", "--target", "hexagon", *options, "-o", "fast"]
    )
    result = json.loads(output)
    before, after = (sum(result["checked"][side].values()) for side in ("llvm", "result"))
    assert before > 1.3 * after and result["verified"]
    assert result["switched_off"].keys() == {"predication", "renaming", "speculation", "pipelining"}
    assert result["switched_off"]["predication"] > 1.1
    page = Path("fast.report.html").read_text()
    assert "modelled cycles" in page and "<caption>LLVM</caption>" in page and ".new)" in page
    plain = build(LOOPS / "strcmp.c", "plain", scheduler="llvm", check=("{bin} 2",))
    assert plain.checked.llvm.total == before
    assert emulate("fast", "77") == emulate("plain", "77")


def test_no_function_keeps_a_schedule_that_is_slower_than_llvms():
    result = build(LOOPS / "insertion_sort.c", "fast", train=("{bin} 1",), effort=0)
    ran = [function for function in result.functions if function.cycles]
    assert all(each.cycles.result.total <= each.cycles.llvm.total for each in ran)
    assert all((each.kept == "selective") == (each.cycles.speedup > 1) for each in ran)


def test_the_schedulers_estimate_is_what_the_trace_then_gives(monkeypatch):
    estimates, scheduled = {}, program.Program.schedule

    def noting(self, number, *arguments):
        made = scheduled(self, number, *arguments)
        estimates.setdefault(self.names[number], made.estimate)
        return made

    monkeypatch.setattr(program.Program, "schedule", noting)
    result = build(LOOPS / "binary_search.c", "fast", train=("{bin} 1",), force=True)
    kernel = next(function for function in result.functions if function.name == "kernel")
    assert estimates["kernel"] == pytest.approx(kernel.cycles.result.total, rel=0.01)


def test_a_leaf_that_borrows_its_callers_registers_gives_them_back(monkeypatch):
    def framed_only(self, number, read, options):
        made = scheduled(self, number, read, options)
        return replace(made, estimate=made.estimate / 100) if "S2_allocframe" in made.text.body else made

    scheduled = program.Program._schedule
    monkeypatch.setattr(program.Program, "_schedule", framed_only)
    result = build(LOOPS / "word_count.c", "fast", train=("{bin} 1",), check=("{bin} 2",), force=True)
    kernel = next(function for function in result.functions if function.name == "kernel")
    assert "allocframe" in str(kernel.result_packets) and "allocframe" not in str(kernel.llvm_packets)
    assert result.verified


def test_without_a_profile_a_hardware_loop_stays():
    source = write("scale.c", "void scale(int *p, int n) { for (int i = 0; i < n; i++) p[i] *= 77; }")
    assert build(source, "scale.s").functions[0].kept == "llvm"
    assert "endloop0" in Path("scale.s").read_text()


def test_the_model_counts_packets_and_stalls():
    lines = [
        "r1 = #10; r2 = r29; memw(r29+#-4) = r29",
        "1: r3 = memw(r2+#-4)",
        "r4 = memw(r3+#0); r1 = add(r1,#-1)",  # waits for its address
        "p0 = cmp.eq(r1,#0); if (!p0.new) jump:t 1b",
        "r0 = #0; r6 = #94",
        "trap0(#1)",
    ]
    packets = "".join(
        f"{line[:2]} {{{line[2:]}}}\\n" if line[0] == "1" else f"{{{line}}}\\n" for line in lines
    )
    source = write("count.c", f'__asm__(".text\\n.globl _start\\n_start:\\n{packets}");')
    cycles = build(source, "count", scheduler="llvm", train=("{bin}",)).trained.llvm
    assert (cycles.packets, cycles.stalls) == (33, 10)


def test_objects_and_assembly_need_no_workload():
    text = """
        int find(int *p, int key) { int n = 0; while (p[n] && p[n] != key) n++; return n; }
        void never(void) { __builtin_unreachable(); }
        void spin(void) { for (;;); }
    """
    source = write("sum.c", text)
    results = [build(source, name) for name in ("sum.s", "sum.o")]
    assert "find:" in Path("sum.s").read_text()
    assert Path("sum.o").read_bytes()[:4] == b"\x7fELF"
    assert all(not result.verified and result.functions[0].kept == "selective" for result in results)
    assert all(function.kept == "selective" for function in build(source, "all.o", force=True).functions)


AWKWARD = r"""
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#define APART __attribute__((noinline))
static jmp_buf back;
struct node { struct node *next; int key; };
APART long long total(int count, ...) {
    va_list list; long long sum = 0;
    va_start(list, count);
    while (count--) sum = sum * 3 + va_arg(list, long long);
    va_end(list);
    return sum;
}
APART void leave(int n) { if (n > 5) longjmp(back, n); }
APART int jumps(int n) { volatile int i = 0; if (setjmp(back)) return i; for (;; i++) leave(i + n); }
APART int labels(const char *code) {
    static void *table[] = {&&stop, &&add, &&twice}; int value = 1;
    goto *table[*code++];
    add: value += 3; goto *table[*code++];
    twice: value *= 2; goto *table[*code++];
    stop: return value;
}
APART int cases(int n, int x) {
    for (; n; n--) switch (x % 7) {
        case 0: x += 3; break; case 1: x = x * 5 + 1; case 2: x ^= n; break;
        case 3: x = abs(x - 99); break; case 4: x >>= 1; break; default: x += n;
    }
    return x;
}
APART int grown(int n) { int a[n]; for (int i = 0; i < n; i++) a[i] = i * i; return a[n / 2] + cases(n, a[1]); }
APART double real(float *v, int n) { float s = 0; while (n--) s = v[n] > 2 ? s * v[n] : s + v[n]; return sqrt(s); }
APART int assembly(int x) { for (int i = 0; i < 9; i++) __asm__("%0 = add(%0,%1)" : "+r"(x) : "r"(i)); return x; }
APART int length(const volatile char *s) { int n = 0; while (s[n]) n++; return n; }
APART int find(struct node *p, int key) { int n = 0; for (; p && p->key != key; p = p->next) n++; return n; }
APART int scan(int *p, int n, int key) { int i = 0; while (i < n && p[i] != key) i++; return i; }
APART void filter(short *out, short *in, int n) {
    for (int i = 0; i < n; i++) out[i + 1] = (in[i] * in[i] * 7 >> 3) * 5 + 1;
}
int main(int count, char **words) {
    int n = atoi(words[1]);
    /* What ends at the end of a page must not be read past it. */
    char *page = mmap(0, 3 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *end = page + (1 << 16);
    mprotect(end, 1 << 16, PROT_NONE);
    memset(end - 400, 1, 399);
    printf("%d %d\n", length(end - 9 * n), scan((int *)end - n, n, 5));
    struct node *nodes = (struct node *)end - n;
    for (int i = 0; i < n; i++) nodes[i] = (struct node){i + 1 < n ? nodes + i + 1 : 0, i};
    short samples[100] = {3, 1, 4, 1, 5, 9, 2, 6};
    filter(samples, samples + (n > 20 ? 50 : 0), 40);
    float v[] = {1, 2.5f, n, 0.5f};
    printf("%d %d %d %d ", find(nodes, 99), samples[33], jumps(n % 4), grown(n));
    printf("%lld\n", total(3, 1ll << 40, (long long)n, 7ll));
    printf("%d %d %f %d\n", labels("\1\2\2\1"), cases(9 * n, n), real(v, 4), assembly(n));
    return n % 3;
}
"""


def test_awkward_c_with_a_library_behaves_as_in_llvms_build():
    source = write("awkward.c", AWKWARD)
    result = build(source, "fast", "-g -lm", train=("{bin} 40",), force=True, effort=0.1)
    build(source, "plain", "-lm", scheduler="llvm")
    left = {function.name: function.reason for function in result.functions if function.kept == "llvm"}
    assert left == {
        "jumps": "it calls a function that returns twice",
        "labels": "it takes the address of a label",
    }
    for argument in ("1", "2", "7", "33"):
        status, output = emulate("fast", argument)
        assert (status, output) == emulate("plain", argument)
        assert status == int(argument) % 3 and output.count(b"\n") == 3


NEIGHBOURS = r"""
struct __attribute__((aligned(8))) pair { int a, b; } both = {2, 3};
__attribute__((noinline)) int loads(struct pair *p, struct pair *q, int x) {
    q->b = x * x * x;
    return p->a * p->b;
}
__attribute__((noinline)) int stores(struct pair *p, struct pair *q, int x, int y) {
    p->a = x * x * x; p->b = y;
    return q->b * q->b;
}
void _start(void) {
    int status = loads(&both, &both, 3);
    status += stores(&both, &both, 2, 5);
    __asm__ volatile("r0 = %0; r6 = #94; trap0(#1)" : : "r"(status) : "r0", "r6");
}
"""


@pytest.mark.parametrize("options", [{"force": True}, {"scheduler": "llvm"}])
def test_an_access_to_two_neighbouring_fields_keeps_its_order_with_one_to_the_second(options):
    build(write("pair.c", NEIGHBOURS), "pair", **options)
    assert emulate("pair")[0] == 2 * 27 + 5 * 5


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_csmith_programs_give_the_same_checksum(seed):
    if not CSMITH_HEADERS.is_dir():
        lacking("libcsmith-dev is not installed")
    options = ["--seed", str(seed), "--max-funcs", "3", "--max-block-size", "3", "--output", "random.c"]
    subprocess.run([need("csmith"), *options], check=True)
    result = build(Path("random.c"), "fast", f"-w -I{CSMITH_HEADERS}", train=("{bin} 1",), force=True)
    assert result.verified and all(function.kept == "selective" for function in result.functions)


def test_a_wrong_schedule_is_an_error_and_nothing_is_written(monkeypatch):
    assembly = program.Program.assembly
    monkeypatch.setattr(program.Program, "assembly", lambda *given: assembly(*given).replace(b"#31", b"#29"))
    with pytest.raises(PassError, match="differs in line 1 of stdout"):
        build(LOOPS / "list_search.c", "fast", train=("{bin} 1",), effort=0)
    assert not Path("fast").exists()


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.c", "int f( {", {}, "a.c does not compile"),
        ("a.cpp", "", {}, "is neither C"),
        ("a.c", "", {"cflags": "'-O2"}, "--cflags: No closing quotation"),
        ("a.c", "", {"output": "a.c"}, "would overwrite the source"),
        ("a.c", "void g(void); void _start(void) { g(); }", {}, "undefined symbol: g"),
        ("a.c", "void _start(void) { *(volatile int *)8 = 0; }", {"train": ("{bin}",)}, "crashes"),
        ("a.c", "void _start(void) {}", {"train": ("true",)}, "never starts the program"),
    ],
)
def test_bad_input_gets_one_message(name, text, options, message):
    with pytest.raises(HotpaveError, match=message):
        build(write(name, text), **{"output": "out", **options})
    assert not Path("out").exists()


def test_missing_tools_are_named(monkeypatch):
    source = write("a.c", "int main(void) { return 0; }")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(HotpaveError, match=r"pip install 'hotpave\[hexagon\]'"):
        build(source, "out", cflags="")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(HotpaveError, match="qemu-user"):
        build(source, "out", train=("{bin}",))
