import pytest

from support.forcing import force
from support.handwritten import in_every_loop
from support.kernels.prefetch import program


@pytest.mark.parametrize("seed", range(3))
def test_it_prefetches_and_never_reads_past_a_page(tmp_path, seed):
    forced = force(tmp_path, program(seed), "prefetch", "{bin} 1")
    assert forced.ir("walk").count("call void @llvm.prefetch") >= 2
    assert "prefetch" in forced.changes("gather")
    assert "prefetch" in forced.changes("visit")
    for data in range(2, 6):
        forced.agrees(data)


@pytest.mark.parametrize(("machine", "expected"), [("x86_64", 1), ("riscv64", 0)])
def test_it_writes_no_assembly_for_another_machine(machine, expected):
    source = (
        f'target triple = "{machine}-unknown-linux-gnu"'
        + """
        define void @f(ptr %head) "target-features"="+sse2" {
        entry:
          br label %loop
        loop:
          %node = phi ptr [%head, %entry], [%next, %loop]
          store i64 0, ptr %node
          %link = getelementptr i8, ptr %node, i64 8
          %next = load ptr, ptr %link
          %end = icmp eq ptr %next, null
          br i1 %end, label %exit, label %loop
        exit:
          ret void
        }
        """
    )
    assert in_every_loop("prefetch", source)[1] == expected
