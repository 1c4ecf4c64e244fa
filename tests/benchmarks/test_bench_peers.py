from dataclasses import replace

import pytest

from benchmarks import compilers, peers, phases
from benchmarks.program import Program, Workload
from benchmarks.results import BOLT, GCC, NATIVE, O3, PGO, Store
from hotpave import toolchain
from support.tools import need

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    unsigned long steps = 0;
    for (unsigned long n = strtoul(argv[1], 0, 10); n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    printf("%lu\\n", steps);
    return 0;
}
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "chain.c").write_text(SOURCE)
    workload = Workload("", "{bin} {input}", train=("27",), timed=("97",))
    return Program("chain", tmp_path / "chain.c", sources="chain.c", workloads=(workload,))


def test_every_peer_of_a_makefile_is_built_once_and_agrees(program, tmp_path):
    for tool in ("make", "gcc", "g++", toolchain.find().path("llvm-bolt")):
        need(tool)
    makefile = "chain:\n\tgcc -O0 -c chain.c && ar rc a.a chain.o && ranlib a.a && gcc a.a -o chain"
    program = replace(program, prepare=f"echo '{makefile}' > Makefile", make="make", binary="chain")
    binaries = peers.binaries(program)
    contents = {name: binary.read_bytes() for name, binary in binaries.items()}
    assert [name for name in contents if b"clang version" in contents[name]] == [O3, PGO, BOLT, NATIVE]
    assert [name for name in contents if b".note.bolt_info" in contents[name]] == [BOLT]
    assert len(set(contents.values())) == 5
    built = binaries[GCC].stat().st_mtime_ns

    store = Store(tmp_path / "results", program)
    phases.run_races(program, store, rounds=2)
    (race,) = store.load().races
    assert (len(race.seconds), race.incorrect) == (6, [])
    assert peers.binaries(program)[GCC].stat().st_mtime_ns == built


def test_the_peers_flags_win_over_the_builds_own(program, tmp_path):
    program = replace(program, make="gcc -O0 -dM -E chain.c -o macros", binary="macros")
    assert "__OPTIMIZE__" in compilers.Builder(program, compilers.clang(), tmp_path).build("-O3").read_text()


def test_an_edited_case_is_built_again(program):
    before = peers.plain(program)
    program.origin.write_text(SOURCE.replace("%lu", "steps: %lu"))
    assert peers.plain(program).read_bytes() != before.read_bytes()
