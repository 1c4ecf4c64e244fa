"""Builds the finished program once more, with a probe in each machine block."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hotpave.build.binary import Linker
from hotpave.layout.codegen import Code
from hotpave.layout.legality import function_obstacle
from hotpave.layout.listing import MachineFunction
from hotpave.layout.paths import PathProfile, Probes
from hotpave.profile.counter_file import CounterFile
from hotpave.toolchain.compile import runtime_object
from hotpave.toolchain.parallel import in_parallel

_COLD = ".text.unlikely."


@dataclass(frozen=True)
class PathProbed:
    binary: Path
    probes: Probes
    counters: CounterFile

    def read(self) -> tuple[list[PathProfile], int]:
        return self.probes.read(self.counters.words())


def build_path_probed(linker: Linker, output: Path) -> PathProbed:
    symbols = Counter(
        symbol for own in in_parallel(lambda code: code.functions, linker.codes) for symbol in own
    )

    def is_watched(function: MachineFunction) -> bool:
        """LLVM's own profile has already shown which functions hardly run."""
        is_cold = function.section.startswith(_COLD)
        return not is_cold and symbols[function.symbol] == 1 and not function_obstacle(function)

    watched = [list(filter(is_watched, code.functions.values())) for code in linker.codes]
    probes = Probes([function for own in watched for function in own])

    def assemble(code: Code, functions: list[MachineFunction]) -> bytes:
        probed = code.assemble(probes.insert(code.listing, functions, code.target))
        probes.note_sizes(functions, probed)
        return probed

    objects = in_parallel(lambda job: assemble(*job), zip(linker.codes, watched, strict=True))
    counters = CounterFile(output.with_suffix(".counters"), probes.words)
    linker.link(
        [*objects, counters.runtime(), runtime_object("paths.c", {"HOTPAVE_SLOTS": probes.slots})], output
    )
    return PathProbed(output, probes, counters)
