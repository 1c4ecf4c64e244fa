"""Finds LLVM's best configuration for a program, on the very input that is measured."""

import contextlib
import json
import shlex
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import cache, shell
from benchmarks.hexagon.programs import Benchmark
from hotpave import toolchain
from hotpave.capture.shell import Shell
from hotpave.measure.command import fill
from hotpave.model.errors import PassError
from hotpave.pipeline.emulation import Emulation
from hotpave.toolchain import hexagon

LEVELS = ("-O3", "-O2", "-O3 -fno-unroll-loops")
# Each is tried on top of the best so far.
BACK_END = {
    "`:mem_noshuf`": "-mllvm -slot1-store-slot0-load",
    "no pipeliner": "-mllvm -enable-pipeliner=false",
    "no hardware loops": "-mllvm -disable-hexagon-hwloops",
    "no conditional returns": "-mllvm -disable-ifcvt-simple -mllvm -disable-ifcvt-simple-false",
}


class Peer(NamedTuple):
    cycles: int
    title: str
    cflags: str


def best_peer(name: str, benchmark: Benchmark) -> Peer:
    def search(path: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Shell()) as commands:
            path.write_text(json.dumps(_search(name, benchmark, Path(scratch), commands)))

    key = cache.key(benchmark, [source.read_bytes() for source in benchmark.sources], LEVELS, BACK_END)
    return Peer(
        *json.loads(cache.cached(cache.root() / "hexagon" / f"{name}-{key}.json", search).read_text())
    )


def _search(name: str, benchmark: Benchmark, scratch: Path, commands: Shell) -> Peer:
    def build(cflags: str) -> Path:
        flags = hexagon.Flags.parse(cflags)
        assembly = hexagon.llc(hexagon.compile_sources(benchmark.sources, flags, scratch), flags)
        hexagon.link(hexagon.assemble(assembly), flags, scratch / "peer")
        return scratch / "peer"

    def measure(title: str, cflags: str) -> list[Peer]:
        """Nothing, if the output is wrong."""
        with contextlib.suppress(PassError):
            return [Peer(emulation.execute(build(cflags)).total().total, title, cflags)]
        return []

    base = f"{benchmark.cflags} {benchmark.hexagon_cflags}"
    emulation = Emulation(
        [benchmark.check], build(base).rename(scratch / "plain"), scratch / "runs", commands
    )
    profiles = {"": "", ", PGO": profile_flag(name, benchmark)}
    front_ends = [
        (level + each, f"{base} {level} {profiles[each]}") for level, each in product(LEVELS, profiles)
    ]
    best = min((peer for each in front_ends for peer in measure(*each)), key=lambda peer: peer.cycles)
    # The first may give wrong output under qemu until another has changed the code, so it is tried twice.
    for title, cflags in (*BACK_END.items(), next(iter(BACK_END.items()))):
        tried = measure(f"{best.title}, {title}", f"{best.cflags} {cflags}")
        best = min([best, *tried], key=lambda peer: peer.cycles)
    return best


def profile_flag(name: str, benchmark: Benchmark) -> str:
    """There is no profile runtime for Hexagon. Clang's front-end counts are the same on the host."""

    def train(profile: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            flags = ("-O1", "-fprofile-instr-generate", "-funsigned-char", *shlex.split(benchmark.cflags))
            toolchain.clang(*flags, *benchmark.sources, "-o", folder / "program")
            command = fill(benchmark.train, {"bin": folder / "program", "out": folder})
            shell.run("sh", "-c", command, env={"LLVM_PROFILE_FILE": f"{folder}/%p.profraw"})
            toolchain.run("llvm-profdata", "merge", *folder.glob("*.profraw"), "-o", profile)

    key = cache.key(benchmark.train, [source.read_bytes() for source in benchmark.sources])
    return shlex.quote(
        f"-fprofile-instr-use={cache.cached(cache.root() / 'hexagon' / f'{name}-{key}', train)}"
    )
