"""Finds LLVM's best configuration for a program, on the very input that is measured."""

import contextlib
import functools
import math
import shlex
import tempfile
from pathlib import Path

from benchmarks import cache, shell
from benchmarks.hexagon.programs import Benchmark
from hotpave import toolchain
from hotpave.capture.shell import Shell
from hotpave.measure.command import fill
from hotpave.model.errors import PassError
from hotpave.schedule.emulation import Emulation
from hotpave.schedule.targets.hexagon import tools as hexagon

LEVELS = ("-O3", "-O2", "-O3 -fno-unroll-loops")
PGO = "PGO"
# LLVM may use `:mem_noshuf` packets here, as it does by itself. Its pipeliner is one of the switches.
BASE = "-mllvm -slot1-store-slot0-load -mllvm -enable-pipeliner=false"
# Each is tried on top of the best so far.
SWITCHES = {
    "pipeliner": "-mllvm -enable-pipeliner",
    "no hardware loops": "-mllvm -disable-hexagon-hwloops",
    "no conditional returns": "-mllvm -disable-ifcvt-simple -mllvm -disable-ifcvt-simple-false",
}
Configuration = tuple[str, ...]
# What `search` finds with LLVM 22.1.8.
BEST: dict[str, Configuration] = {
    "binary_search": ("-O3", "no conditional returns"),
    "insertion_sort": ("-O3", PGO, "pipeliner"),
    "intersection": ("-O3", PGO),
    "list_search": ("-O3 -fno-unroll-loops", "pipeliner", "no conditional returns"),
    "strcmp": ("-O3",),
    "word_count": ("-O2", PGO),
    "zlib": ("-O3 -fno-unroll-loops", PGO, "pipeliner", "no conditional returns"),
    "bzip2": ("-O2", PGO, "no hardware loops", "no conditional returns"),
    "libgsm": ("-O3", "no conditional returns"),
}


def cflags(name: str, benchmark: Benchmark, configuration: Configuration) -> str:
    chosen = [
        profile_flag(name, benchmark) if each == PGO else SWITCHES.get(each, each) for each in configuration
    ]
    return " ".join((benchmark.cflags, benchmark.hexagon_cflags, BASE, *chosen))


def search(name: str, benchmark: Benchmark) -> Configuration:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Shell()) as commands:
        scratch = Path(folder)
        plain = _build(benchmark, f"{benchmark.cflags} {benchmark.hexagon_cflags}", scratch / "plain")
        emulation = Emulation([benchmark.check], plain, scratch / "runs", commands)

        @functools.cache
        def cycles(configuration: Configuration) -> float:
            program = _build(benchmark, cflags(name, benchmark, configuration), scratch / "peer")
            with contextlib.suppress(PassError):
                return emulation.execute(program).total().total
            return math.inf  # its output is wrong

        best = min(((level, *profile) for level in LEVELS for profile in ((), (PGO,))), key=cycles)
        for switch in SWITCHES:
            best = min(best, (*best, switch), key=cycles)
        return best


def _build(benchmark: Benchmark, options: str, output: Path) -> Path:
    flags = hexagon.Flags.parse(options)
    assembly = hexagon.llc(hexagon.compile_sources(benchmark.sources, flags, output.parent), flags)
    hexagon.link(hexagon.assemble(assembly), flags, output)
    return output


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
