"""Builds the finished program once more, with a probe in each machine block."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hotpave.build.binary import Linker
from hotpave.layout.legality import function_obstacle
from hotpave.layout.listing import MachineFunction
from hotpave.layout.paths import PathProfile, Probes
from hotpave.profile.counter_file import CounterFile
from hotpave.toolchain.compile import runtime_object

_COLD = ".text.unlikely."


@dataclass(frozen=True)
class PathProbed:
    binary: Path
    probes: Probes
    counters: CounterFile

    def read(self) -> tuple[list[PathProfile], int]:
        return self.probes.read(self.counters.words())


def build_path_probed(linker: Linker, files: Collection[str], output: Path) -> PathProbed:
    """Only the hot functions and the rests of these files get probes."""
    pieces = linker.pieces.modules
    numbers = [number for number, piece in enumerate(pieces) if piece.symbol or piece.file in files]
    functions = linker.for_each_code(lambda number: linker.codes[number].functions, numbers)
    symbols = Counter(symbol for own in functions.values() for symbol in own)

    def is_watched(function: MachineFunction) -> bool:
        """LLVM's own profile has already shown which functions hardly run."""
        is_cold = function.section.startswith(_COLD)
        return not is_cold and symbols[function.symbol] == 1 and not function_obstacle(function)

    watched = {number: list(filter(is_watched, own.values())) for number, own in functions.items()}
    probes = Probes([function for own in watched.values() for function in own])

    def assemble(number: int) -> bytes:
        code = linker.codes[number]
        probed = code.assemble(probes.insert(code.listing, watched[number], code.target))
        probes.note_sizes(watched[number], probed)
        return probed

    counters = CounterFile(output.with_suffix(".counters"), probes.words)
    runtime = [counters.runtime(), runtime_object("paths.c", {"HOTPAVE_SLOTS": probes.slots})]
    linker.link(linker.for_each_code(assemble, numbers), output, added=runtime)
    return PathProbed(output, probes, counters)
