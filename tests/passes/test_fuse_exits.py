import pytest

from support.fences import Kernel, apply_everywhere, compiled, fenced_program, levels, run_on_aarch64
from support.forcing import force
from support.kernels.fuse_exits import program

SINK = "static volatile int sink;"


def steps(count, step):
    return " ".join(step.replace("K", str(k)) for k in range(count))


ORDER = "if (AT(a + K) != AT(b + K)) return AT(a + K) > AT(b + K);"
KERNELS = {
    "order": Kernel(steps(12, ORDER) + " return 9;"),
    "order_of_words": Kernel(steps(6, ORDER) + " return 9;", "int32_t"),
    "two_arrays": Kernel(steps(8, ORDER + ORDER.replace("K", "K + 40")) + " return 9;"),
    "falling": Kernel(steps(7, "if (AT(a - K) != AT(b - K)) return K * K;") + " return 99;", "uint16_t"),
    "digits": Kernel(steps(9, "if (AT(a + K) < 'a' || AT(a + K) > 'z') return K;") + " return 99;"),
    "unlike_exits": Kernel(
        SINK + steps(5, "if (AT(a + K) != AT(b + K)) { sink = K; return sink + n * K; }") + " return 9;"
    ),
    "wrapping": Kernel(
        "uint8_t i = n * 7;" + steps(8, "if (AT(a + (uint8_t)(i + K)) == c) return i + K;") + " return 999;"
    ),
    "last_two": Kernel(
        SINK + "T x = AT(b), y = AT(b + 1); long found = 0;"
        "for (long i = 0; i < n; i++)"
        "    if (AT(a + 1 - i) == y && AT(a - i) == x) sink = 1, found += i + 1, x = AT(b - i - 3), y = AT(b - i - 2);"
        "return found;"
    ),
    "fields": Kernel(
        SINK + "if (AT(a) < c || AT(a + 5) == 1 || AT(a + 2) > AT(a + 3) + 20) return 0; sink = 1; return n;",
        "int32_t",
    ),
    "after_a_store": Kernel(
        "T old = AT(b); AT(a + 1) = n & 1 ? c : 'k'; if (old == c) return 50;"
        + steps(6, "if (AT(b + 1 + K) == c) return K;")
        + " return 9;",
        writes=True,
        overlaps=True,
    ),
}


@pytest.fixture(scope="module", params=levels(), ids=str)
def forced(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuse")
    return force(folder, fenced_program(KERNELS), "fuse-exits", "{bin} 1", level=request.param)


def test_every_kind_of_run_is_fused(forced):
    assert [name for name in KERNELS if "fuse-exits" not in forced.changes(name)] == []


def test_results_hold_at_page_edges_and_with_null_pointers(forced):
    for seed in (2, 3, 4):
        forced.agrees(seed)


def test_alike_exits_become_one(forced):
    assert "@llvm.cttz" in forced.ir("order")
    assert "@llvm.ctlz" in forced.ir("falling")
    assert "@llvm.cttz" not in forced.ir("unlike_exits")


def test_aarch64(tmp_path):
    assert run_on_aarch64(tmp_path, KERNELS, "fuse-exits") >= len(KERNELS)


def test_random_runs(tmp_path):
    forced = force(tmp_path, program(1), "fuse-exits", "{bin} 1")
    assert forced.applied["fuse-exits"] >= 8
    for seed in (2, 3):
        forced.agrees(seed)


def test_an_index_that_wraps_at_32_bits(tmp_path):
    source = f"""
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    __attribute__((noinline)) int run(const char *a, unsigned i) {{
        {steps(8, "if (a[i + K] != 1) return K;")}
        return 8;
    }}
    int main(int argc, char **argv) {{
        char *all = mmap(0, (1L << 32) + (1 << 17), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        for (char *page = all; page <= all + (1L << 32); page += 1L << 32)
            mprotect(page, 1 << 16, PROT_READ | PROT_WRITE), memset(page, 1, 1 << 16);
        all[102] = 0;
        for (int i = 0; i < 20; i++) printf("%d", run(all + 100, argc > 1 ? i - 10 : i));
    }}
    """
    forced = force(tmp_path, source, "fuse-exits")
    assert "fuse-exits" in forced.changes("run")
    assert forced.agrees("wrap") == "88888765432108888888"


def test_a_test_of_another_array_is_not_run_early():
    source = """void hit(void);
    void f(char *a, char *b) { if (a[0] == 1 && b[0] > 2 && a[1] == 1 && b[1] > 2 && a[2] == 1) hit(); }"""
    module = compiled(source)
    apply_everywhere(module, "fuse-exits")
    entry = module.function("f").entry
    assert [each.opcode for each in entry if each.opcode in ("load", "call")] == ["load"]
    assert len(entry.successors) == 2


def test_volatile_tests_stay_apart():
    source = "void hit(void); void f(volatile char *a) { if (a[0] == 1 && a[1] == 2 && a[2] == 3) hit(); }"
    assert apply_everywhere(compiled(source), "fuse-exits")[1] == 0


@pytest.mark.parametrize("secret", [False, True])
def test_a_branch_on_two_secrets_is_not_split(secret):
    module = compiled(
        "void hit(void); void f(char *a, char b) { if (a[0] == 1 && (a[1] == 2) & (b < 9)) hit(); }"
    )
    function = module.function("f")
    if secret:
        [each for each in function.instructions if each.opcode == "load"][-1].mark("hotpave.secret")
    findings, _ = apply_everywhere(module, "fuse-exits")
    neighbours = [each for each in findings["f"] if not each.obstacle and not each.parameters]
    assert bool(neighbours) != secret
