import pytest

from support.forcing import force
from support.kernels.prefetch import program


@pytest.mark.parametrize("seed", range(3))
def test_it_prefetches_and_never_reads_past_a_page(tmp_path, seed):
    forced = force(tmp_path, program(seed), "prefetch", "{bin} 1")
    assert forced.ir("walk").count("call void @llvm.prefetch") >= 2
    assert "prefetch" in forced.changes("gather")
    assert "prefetch" in forced.changes("visit")
    for data in range(2, 6):
        forced.agrees(data)
