import pytest

from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.pipeline.profile import profile

SOURCE = r"""
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
KERNEL long pick(int mode, long key, long noise) { return mode + key + noise; }
KERNEL long walk(const int *v, long step, unsigned divisor) {
    long sum = 0;
    for (int i = 0; i < 10; i++) sum += v[i * step] % divisor;
    return sum;
}
int v[100];
volatile long sink;
int main(int argc, char **argv) {
    for (long i = 0; i < 1000; i++) {
        sink = pick(i % 4 ? argc : -7, atol(argv[1]), i % 2 ? i * 100 : argc);
        v[i % 100] = i;
        sink = walk(v, argc + 1, i < 500 ? argc + 8 : argc + 9);
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def taken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("values")
    (folder / "a.c").write_text(SOURCE)
    settings = Settings.of({"sources": ["a.c"], "cflags": "-fno-unroll-loops", "train": "{bin} 4242424242"})
    return profile(settings, folder, Progress()).profile


def test_usual_arguments_are_counted_exactly(taken):
    mode = taken.functions["pick"].values.arguments["argument 1"]
    assert (mode.total, mode.usual) == (1000, ((2, 750), (-7, 250)))


def test_a_frequent_value_is_found_among_many_rare_ones(taken):
    ((value, count),) = taken.functions["pick"].values.arguments["argument 3"].usual
    assert value == 2 and 400 <= count <= 500


def test_ranges(taken):
    noise = taken.functions["pick"].values.arguments["argument 3"]
    assert noise.fits == {8: 501, 16: 664, 32: 1000}


def test_a_large_value_is_counted_but_not_kept(taken):
    key = taken.functions["pick"].values.arguments["argument 2"]
    assert (key.usual, key.repeats) == ((), 999)
    assert "4242424242" not in taken.model_dump_json()


def test_divisors_and_loop_invariants(taken):
    values = taken.functions["walk"].values
    (divisor,) = values.divisors.values()
    assert (divisor.usual, divisor.repeats) == (((10, 5000), (11, 5000)), 9998)
    (invariants,) = values.invariants.values()
    assert invariants["argument 3"].usual == ((10, 500), (11, 500))


def test_strides(taken):
    (stride,) = taken.functions["walk"].values.strides.values()
    assert stride.usual == ((12, 9000), (-108, 999))
