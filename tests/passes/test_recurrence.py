import pytest

from hotpave.analysis.latency import Arrivals
from hotpave.analysis.loops import Loops
from support.chains import check, compiled, transform
from support.forcing import force
from support.kernels.recurrence import LOOPS, kernel, program, whole_program

COUNTED, BACKWARDS, SENTINEL, TWO_EXITS, PREFIXES, STORING = LOOPS
LINEAR = {
    "sentinel": ("uint64_t", SENTINEL, "a = a * 1099511628211u + x;"),
    "counted": ("uint32_t", COUNTED, "a = a * 31 + x;"),
    "invariant": ("uint32_t", BACKWARDS, "a = a * m - x;"),
    "wide": ("unsigned __int128", STORING, "a = a * m + x;"),
    "sums": ("uint16_t", COUNTED, "a += x; b += a; c += b;"),
    "coupled": ("uint64_t", TWO_EXITS, "uint64_t t = a + 3 * b + x; a = b; b = t;"),
    "masked": ("uint64_t", PREFIXES, "a = (a * 1103515245 + 12345) & 0x7fffffff;"),
    "rotated": ("uint32_t", COUNTED, "a = (a << 5 | a >> 27) ^ x;"),
    "shifted": ("uint64_t", SENTINEL, "a ^= a << 3 ^ x;"),
    "chosen": ("uint32_t", SENTINEL, "if (x > 250) { a = 0; out[0]++; } else a = a * 131 + x;"),
    "adler": ("uint32_t", COUNTED, "a = (a + x) % 65521; b = (b + a) % 65521;"),
    "subtracted": ("uint32_t", SENTINEL, "a += x; if (a >= 65521) a -= 65521;"),
    "prime": ("uint64_t", SENTINEL, "a = (a * 999999937 + x) % 4294967291u;"),
}
REFUSED = {
    "mixed": ("uint32_t", SENTINEL, "a = (a ^ x) * 16777619;", "not linear"),
    "overflows": ("uint32_t", SENTINEL, "a = (a * 131 + x) % 1000000007;", "may overflow"),
    "negative": ("int64_t", SENTINEL, "a = (a % 65521 * 3 + (int8_t)x) % 65521;", "negative"),
}
SOURCE = whole_program({name: kernel(name, *parts[:3]) for name, parts in (LINEAR | REFUSED).items()})


@pytest.mark.parametrize("parameters", [{"steps": 8}, {"steps": 2, "vectors": 1}])
def test_every_algebra_and_loop_shape_keeps_its_results(tmp_path, parameters):
    counts, obstacles = check(tmp_path, SOURCE, "recurrence", **parameters)
    assert counts == dict.fromkeys(LINEAR, 1) | dict.fromkeys(REFUSED, 0)
    for name, (*_, reason) in REFUSED.items():
        assert reason in obstacles[name]


def test_a_round_waits_no_longer_than_a_step_did():
    module = compiled(kernel("hash", *LINEAR["sentinel"]), "-include", "stdint.h")

    def period():
        (loop,) = Loops(module.function("hash"))
        return Arrivals(loop.blocks, loop).period

    before = period()
    transform(module, "recurrence", steps=8)
    module.run_passes("function(instcombine<no-verify-fixpoint>)")
    assert period() == before == 4
    assert sum(each.opcode == "load" for each in module.function("hash").instructions) > 8


@pytest.mark.parametrize("parameters", [{"steps": 4}, {"steps": 4, "vectors": 2}])
def test_floating_point_needs_the_users_permission(tmp_path, parameters):
    # Small whole numbers, so that every order gives the same bits.
    text = """__attribute__((noinline))
    uint64_t {name}(const uint8_t *p, long n, uint64_t start, uint64_t wide, uint64_t *out) {{
        _Pragma("clang fp reassociate({state})")
        double a = start & 7, b = 0, m = wide & 2 ? -1 : 1;
        for (long i = 0; i < n; i++) {{ a = a * m + p[i]; b -= a; }}
        return (int64_t)(a + b);
    }}"""
    kernels = {name: text.format(name=name, state=name) for name in ("on", "off")}
    counts, obstacles = check(tmp_path, whole_program(kernels), "recurrence", **parameters)
    assert counts == {"on": 1, "off": 0}
    assert "rounding" in obstacles["off"]


@pytest.mark.parametrize(("seed", "parameters"), [(1, {"steps": 4}), (2, {"steps": 2, "vectors": 1})])
def test_random_kernels(tmp_path, seed, parameters):
    counts, _ = check(tmp_path, program(seed), "recurrence", **parameters)
    assert sum(counts.values()) >= 8


def test_the_road_vectorizes_a_counted_hash_and_survives_lost_bets(tmp_path):
    source = whole_program({name: kernel(name, *LINEAR[name]) for name in ("counted", "adler")})
    forced = force(tmp_path, source, "recurrence", train="{bin} 1")
    assert "recurrence" in forced.changes("counted")
    assert "recurrence" in forced.changes("adler")
    assert " x i8>, ptr" in forced.ir("counted")
    for seed in (1, 2, 3):
        forced.agrees(seed)
