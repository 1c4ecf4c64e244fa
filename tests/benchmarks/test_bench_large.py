import json
import sys

import pytest

from benchmarks import peers
from benchmarks.__main__ import main
from benchmarks.large import command, usage
from benchmarks.large.results import ORIGINAL, ORIGINAL_COPY, THIN, Cost
from benchmarks.program import Program, Workload
from benchmarks.results import HOTPAVE
from hotpave.model.errors import HotpaveError
from support.tools import need

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    FILE *file = fopen("count", "r");
    unsigned long count, steps = 0, first = strtoul(argv[1], 0, 10);
    if (!file || fscanf(file, "%lu", &count) != 1) return 1;
    for (unsigned long start = first; start < first + count; start++)
        for (unsigned long n = start; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    printf("%lu\\n", steps);
    return 0;
}
"""

# The parent leaves at once. Its two orphans share 100 MB, and each has 50 MB of its own.
ORPHANS = """
import os, time
shared = b"s" * 100_000_000
if os.fork():
    print("left")
    raise SystemExit(3)
os.fork()
own = b"o" * 50_000_000
while time.process_time() < 0.3:
    pass
time.sleep(1.5)
"""


@pytest.fixture
def chain(tmp_path, monkeypatch):
    """Makes a program whose workloads need a file that its build has to write."""
    for tool in ("gcc", "g++"):
        need(tool)
    monkeypatch.setattr("benchmarks.cache.root", lambda: tmp_path / "cache")
    (tmp_path / "chain.c").write_text(SOURCE)
    workload = Workload("", "{bin} {input}", train=("1",), timed=("900000",))
    return lambda then: Program(
        "chain", tmp_path / "chain.c", (workload,), make=f"cc -O2 chain.c -o program && {then}"
    )


def test_orphans_count_and_shared_memory_counts_once(tmp_path):
    used = usage.measure([sys.executable, "-S", "-c", ORPHANS], tmp_path, {})
    assert (used.status, used.stdout) == (3, b"left\n")
    assert used.cpu_seconds >= 0.59
    assert 200e6 < used.peak_bytes < 280e6


def test_time_in_workloads_is_no_part_of_the_busy_share():
    assert Cost(cpu_seconds=170, compiling_seconds=100, running_seconds=20, cores=2).busy == 0.75


def test_phases_run_apart_add_up_to_one_result(chain, tmp_path, monkeypatch, capsys):
    program = chain("echo 300000 > count")
    monkeypatch.setattr(command, "NAMED", {"chain": program})
    for phase in ("peer", "optimize", "race"):
        assert main(["large", "--only", phase, "--rounds=2", f"--json={tmp_path / 'all.json'}"]) == 0
    (result,) = json.loads((tmp_path / "all.json").read_text())["results"]
    assert result["delivery"]["verified"]
    assert set(result["races"][0]["seconds"]) == {ORIGINAL, ORIGINAL_COPY, THIN, HOTPAVE}
    assert f"{result['cost']['cpu_seconds'] / result['peer_cpu_seconds']:.2f}×" in capsys.readouterr().out
    assert b"clang version" in peers.thin(program).read_bytes()
    assert b"clang version" not in peers.original(program).read_bytes()


def test_an_original_that_fails_its_workload_does_not_race(chain):
    with pytest.raises(HotpaveError, match="900000` failed"):
        peers.original(chain("true"))
