import pytest

from hotpave.ir import Module
from hotpave.toolchain.compile import generate_code
from hotpave.versions.levels import capped, levels_of_this_machine
from support.fences import apply_everywhere
from support.forcing import force
from support.kernels.lockstep import LOOPS, kernel, program
from support.kernels.lockstep_corners import CORNERS, corner_program
from support.kernels.specialize import whole_program
from support.machines import Specimen

TAKEN = {
    "filter": (
        "float",
        0,
        "W x = 0; for (long k = 0; k < m; k++) x += a[i + k] * table[k & 15]; out[i] = x;",
    ),
    "escape": (
        "double",
        2,
        "int k = 0; while (k < m && a[i + k] > 3) k++; out[2 * i] = k, out[2 * i + 1] = b[i];",
    ),
    "ordered_sum": ("float", 4, "s += a[3 * i] * __builtin_sqrt(key[i] - floor);"),
    "greatest": ("double", 1, "s = s > b[i] ? s : b[i]; if (b[i] > 9) last = i;"),
    "least_place": ("float", 0, "if (b[i] < s) s = b[i], last = i;"),
    "reloaded_bound": ("uint8_t", 3, "if (key[i] < 16) out[i] = table[key[i]] + toggle; toggle ^= 5;"),
    "rare_store": ("uint32_t", 0, "s += b[i]; if (key[i] == 31) out[count++] = s;"),
    "histogram": (
        "float",
        0,
        "W x = 0; for (long k = 0; k < m; k++) x += a[i + k] / 3; out[key[i] & 3] += x;",
    ),
    "channels": ("int16_t", 0, "for (int k = 0; k < gap; k++) out[i * gap + k] = a[i * gap + k] * b[i] / 7;"),
    "checked_index": ("uint32_t", 5, "out[i] = b[i] * 3; if ((i ^ m) == 140) return 7;"),
    "feedback": ("float", 0, "out[i + 2] = out[i] / 2 + b[i] * a[i] + a[i + 1] * a[i + 2] / 3;"),
    "cursor": ("float", 0, "W x = b[i]; for (int k = 0; k < gap; k++) x += *cursor++; out[i] = x;"),
}
REFUSED = {
    "search": ("uint8_t", 0, "if (b[i] == 26) break; out[i] = b[i];", "number of iterations"),
    "scatter": ("uint32_t", 0, "out[key[i] % n]++;", "where it stores"),
    "conditional_feedback": ("float", 0, "if (i > 1) out[i] = out[i - 2] / 2 + b[i];", "an iteration reads"),
    "moving_index": (
        "uint32_t",
        0,
        "s += b[i - last - 1]; if (key[i] == 31) out[0] = s, last = i;",
        "later iterations read",
    ),
}
CASES = TAKEN | REFUSED
NAMES = {case: f"k{number}" for number, case in enumerate(CASES)}

# Past the wrap, the index is 4 GiB lower.
WRAPPING = """
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
__attribute__((noinline)) float total(const unsigned char *bytes, unsigned from, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += bytes[from + i];
    return sum;
}
int main(int argc, char **argv) {
    unsigned char *bytes = mmap(0, 4100ul << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (int i = 0; i < 100; i++) bytes[i] = i;
    for (int i = 0; i < 100; i++) printf("%g\\n", total(bytes, atoi(argv[1]) + i, 70 + i));
}
"""


def _source(count):
    cases = {NAMES[case]: each for case, each in CASES.items()}

    def write(name, _):
        element, loop, body, *_ = cases[name]
        return kernel(name, element, LOOPS[loop].format(body=body))

    return whole_program(0, write, count)


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    folder, level = tmp_path_factory.mktemp("lockstep"), levels_of_this_machine()[1:][-1:]
    return force(folder, _source(len(CASES)), "lockstep", "{bin} 1", cflags="-lm", level=level)


@pytest.mark.parametrize("level", dict.fromkeys(["baseline", levels_of_this_machine()[-1]]))
def test_results_and_errno_stay_the_same_and_nothing_beyond_the_arrays_is_touched(forced, level):
    whole = forced.binary.read_bytes()
    forced.binary.write_bytes(capped(whole, level))
    try:
        for seed in range(2, 14):
            forced.agrees(seed)
    finally:
        forced.binary.write_bytes(whole)


@pytest.mark.parametrize("case", TAKEN)
def test_the_loop_is_vectorized(forced, case):
    assert "lockstep" in forced.changes(NAMES[case])
    assert "lockstep.step" in forced.ir(NAMES[case], "early")


@pytest.mark.parametrize(
    "case, way",
    [("reloaded_bound", "migrate"), ("histogram", "prefix"), ("channels", "roots"), ("feedback", "carry")],
)
def test_the_loop_is_first_rewritten(forced, case, way):
    assert any(way in each.parameters for each in forced.candidates(NAMES[case]) if each.verdict == "kept")


@pytest.mark.parametrize("case", REFUSED)
def test_the_loop_is_refused_with_its_reason(forced, case):
    assert "lockstep" not in forced.changes(NAMES[case])
    assert any(REFUSED[case][3] in each.reason for each in forced.candidates(NAMES[case]))


def test_an_index_that_wraps_within_a_step(tmp_path):
    forced = force(tmp_path, WRAPPING, "lockstep", "{bin} 1")
    assert "lockstep" in forced.changes("total")
    forced.agrees(-80)


@pytest.fixture(scope="module")
def corners(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corners")
    return force(folder, corner_program(), "lockstep", cflags="-fno-unroll-loops -ffp-contract=off")


@pytest.mark.parametrize("case", CORNERS)
def test_no_lane_spoils_another(corners, case):
    corners.agrees(case)
    assert ("lockstep" in corners.changes(case)) == (case != "inner_value")


def test_random_kernels(tmp_path):
    forced = force(
        tmp_path, program(3), "lockstep", "{bin} 1", cflags="-lm", level=levels_of_this_machine()[2:3]
    )
    assert forced.applied["lockstep"] >= 3
    for seed in range(2, 8):
        forced.agrees(seed)


def test_aarch64(tmp_path):
    specimen = Specimen(tmp_path, _source(5), "aarch64", flags=["-flto=thin", "-ffp-contract=off"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    flags = specimen.code.llc_flags
    plain = specimen.link("plain", generate_code(module.bitcode(), *flags), flags=["-lm"])
    assert apply_everywhere(module, "lockstep")[1] >= 5
    changed = specimen.link("changed", generate_code(module.bitcode(), *flags), flags=["-lm"])
    for seed in (2, 3):
        assert specimen.run(changed, seed) == specimen.run(plain, seed)
