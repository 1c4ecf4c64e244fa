import re
from pathlib import Path

import pytest

from hotpave.analysis.sites import assign_sites
from hotpave.ir import Module
from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.passes import driver
from hotpave.pipeline.profile import profile
from support.fences import Kernel, apply_everywhere, compiled, fenced_program, run_on_aarch64
from support.forcing import force
from support.kernels.predicate import kernels, program
from support.tools import x86_only

LOOP = (
    "uint64_t s = 0; long j = 0; for (long i = 0; i < n; i++) {{ T x = AT(a + i); {} }} return s + j;".format
)
KERNELS = {
    "partition": Kernel(
        LOOP("if (x < 'n') { AT(a + i) = AT(a + j); AT(a + j++) = x; }"), "uint32_t", writes=True
    ),
    "null_unless_used": Kernel(LOOP("if (x > 'm' && n > 30) s += AT(b + i);")),
    "read_only_unless_written": Kernel(LOOP("if (x > 'm' && c != '#') AT(b + i) = x; else s += x * x;")),
    "diamond": Kernel(
        LOOP("if (x & 1) { s += AT(b + i); AT(a + i) = 1; } else { AT(a + j++) = s; }"), writes=True
    ),
    "by_zero": Kernel(LOOP("if (x & 3) s += (n + 1000) / (x & 3);"), "int32_t"),
    "floats": Kernel(
        "double f = 1; for (long i = 0; i < n; i++) if (AT(a + i) & 1) f = f * 0.75 + AT(b + i); return f * 999;"
    ),
    "merge": Kernel(
        "long i = 0, j = 0; uint64_t s = 0; while (i < n && j < n) { if (AT(b + j) + j % 7 < AT(a + i))"
        " s = s * 3 + AT(b + j++); else s = s * 5 + AT(a + i++); } return s;",
        "uint32_t",
    ),
    "hops": Kernel(
        "long i = 0; while (i < 2 * n) { if (AT(a + i) > 'm') { AT(a + i) -= 1; i += 1; }"
        " else { AT(a + i) = AT(a + i) * 3 / 2; i += 2; } } return i;",
        "uint16_t",
        writes=True,
    ),
}


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return force(tmp_path_factory.mktemp("predicate"), fenced_program(KERNELS), "predicate", "{bin} 1")


def test_idle_arms_touch_no_unmapped_null_or_read_only_memory(forced):
    assert [name for name in KERNELS if "predicate" not in forced.changes(name)] == []
    for seed in range(2, 6):
        forced.agrees(seed)


@pytest.mark.parametrize("name", ["partition", "diamond", "by_zero", "floats"])
def test_only_the_loops_own_branches_are_left_in_the_assembly(forced, name):
    jumps = re.findall(r"^\s+(?:j(?!mp)\w+|b\.\w+|[ct]bn?z)\s", forced.assembly(name), re.MULTILINE)
    branches = re.findall(r"br i1 ", forced.ir(name))
    assert re.search(r"cmov|csel|csinc", forced.assembly(name))
    # A 64-bit division is tried in 32 bits first.
    assert len(jumps) <= len(branches) + forced.ir(name).count("div i64")


def test_both_next_elements_are_loaded_before_the_comparison_ends(forced):
    assert "preloaded" in forced.ir("hops")


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(0), "predicate", "{bin} 1")
    assert forced.applied["predicate"] >= 10
    for data in range(2, 5):
        forced.agrees(data)


@x86_only
def test_random_kernels_on_aarch64(tmp_path):
    assert run_on_aarch64(tmp_path, kernels(7), "predicate") >= 10


@pytest.mark.parametrize(("data", "offered"), [("rng() % 1000", True), ("i * 1000L / N", False)])
def test_a_partition_of_sorted_data_keeps_its_branch(tmp_path, data, offered):
    cases, file = Path(__file__).parents[2] / "benchmarks" / "cases", tmp_path / "a.c"
    file.write_text((cases / "partition.c").read_text().replace("rng() % 1000", data))
    seen = profile(
        Settings.of({"sources": [file], "cflags": f"-I{cases}", "train": "{bin} 1 2"}), tmp_path, Progress()
    )
    function, counts = seen.module.function("partition"), seen.profile.functions["partition"]
    found = driver.find(driver.lookup("predicate"), function, counts)
    assert found and any(not each.doubt and not each.obstacle for each in found) == offered


NEIGHBOURS = r"""
#include <pthread.h>
#include <stdio.h>
enum { N = 256, ROUNDS = 20000 };
static unsigned char owner[N], cells[N];
__attribute__((noinline)) static void bump(unsigned char *v, const unsigned char *of, int me) {
    for (int i = 0; i < N; i++) if (of[i] == me) v[i] = v[i] * 5 + 1;
}
static void *work(void *me) { for (int r = 0; r < ROUNDS; r++) bump(cells, owner, (long)me); return 0; }
int main(void) {
    unsigned state = 1, sum = 0;
    for (int i = 0; i < N; i++) owner[i] = (state = state * 1103515245 + 12345) >> 20 & 1;
    pthread_t other;
    pthread_create(&other, 0, work, (void *)1), work(0), pthread_join(other, 0);
    for (int i = 0; i < N; i++) sum = sum * 31 + cells[i];
    printf("%u\n", sum);
}
"""


def test_another_thread_keeps_the_bytes_next_door(tmp_path):
    forced = force(tmp_path, NEIGHBOURS, "predicate", cflags="-pthread -fno-vectorize")
    assert "scratch" in forced.ir("bump")
    for _ in range(5):
        forced.agrees()


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        ("g();", "makes a call"),
        ("*(volatile int *)q = 1;", "volatile"),
        ("__sync_fetch_and_add(q, 1);", "atomicrmw"),
    ],
)
def test_it_says_what_is_in_the_way(arm, reason):
    source = f"void g(void); void f(int *p, int *q, int n) {{ while (n--) if (p[n] > 0) {arm} }}"
    findings, _ = apply_everywhere(compiled(source), "predicate")
    assert any(reason in (each.obstacle or "") for each in findings["f"])


def test_an_arm_that_dead_code_leads_to_is_not_erased():
    module = Module.parse("""
        define void @f(i1 %c, ptr %p) {
        head:
          br i1 %c, label %arm, label %join
        dead:
          br label %arm
        arm:
          store i32 1, ptr %p
          br label %join
        join:
          ret void
        }
    """)
    assert apply_everywhere(module, "predicate")[1] == 0


def test_an_idle_arms_promises_are_dropped():
    module = Module.parse("""
        define i32 @f(i1 %c, ptr %p, i32 %x) {
        head:
          br i1 %c, label %arm, label %join
        arm:
          %v = load i32, ptr %p, !range !0, !noundef !1
          %sum = add nsw i32 %v, %x
          br label %join
        join:
          %r = phi i32 [ %sum, %arm ], [ 0, %head ]
          ret i32 %r
        }
        !0 = !{i32 1, i32 5}
        !1 = !{}
    """)
    assign_sites(module.function("f"))
    assert apply_everywhere(module, "predicate")[1] == 1
    assert not re.search("nsw|!range|!noundef|br i1", str(module.function("f")))
