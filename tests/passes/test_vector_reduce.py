import pytest

from hotpave.versions.levels import levels_of_this_machine
from support.forcing import force
from support.kernels.narrow import kernel
from support.kernels.specialize import whole_program
from support.kernels.vector_reduce import program

KERNELS = [
    ("char", "int", "for (const char *p = a + n - 1, *q = b; p >= a && q <= b + m;) s += *p-- * *q++;"),
    ("int32_t", "int32_t", "for (long i = n - 1; i >= 0 && i != m; i--) s = a[i] > s ? a[i] : s;"),
    ("uint8_t", "uint64_t", "for (uint8_t i = n; i != (uint8_t)m && i; i--) s += a[i - 1] * i;"),
    ("int16_t", "uint32_t", "for (long i = n - 1; i >= 0 && a[i] != 17; i--) s += a[i];"),
    ("int16_t", "uint32_t", "for (long i = n - 1; i >= 0 && i != m; i--) s = s * 3 + a[i];"),
]


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    source = whole_program(0, lambda name, _: kernel(name, *KERNELS[int(name[1:])]), len(KERNELS))
    level = levels_of_this_machine()[2:3]
    return force(tmp_path_factory.mktemp("reduce"), source, "vector-reduce", "{bin} 1", level=level)


@pytest.mark.parametrize("seed", range(2, 8))
def test_results_stay_the_same_and_no_byte_beyond_the_arrays_is_read(forced, seed):
    forced.agrees(seed)


@pytest.mark.parametrize("function", ["k0", "k1", "k2"])
def test_reversed_loops_with_two_exits_are_vectorized(forced, function):
    assert "vector-reduce" in forced.changes(function)
    assert "llvm.vector.reduce" in forced.ir(function)


@pytest.mark.parametrize("function", ["k3", "k4"])
def test_an_exit_on_data_and_a_recurrence_are_left_alone(forced, function):
    assert "vector-reduce" not in forced.changes(function)


def test_random_kernels(tmp_path):
    forced = force(tmp_path, program(4), "vector-reduce", "{bin} 1", level=levels_of_this_machine()[1:][-1:])
    assert forced.applied["vector-reduce"] >= 5
    for seed in range(2, 12):
        forced.agrees(seed)
