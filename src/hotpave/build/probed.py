"""Builds binaries with probes in them, and reads what the probes saw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hotpave.ir import Function, Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import ADDED, Objects, Program
from hotpave.model.progress import Progress
from hotpave.profile.counter_file import CounterFile
from hotpave.profile.probe import COUNTERS, Counters, Probe, Reader
from hotpave.rewrite.attributes import forget_inferences
from hotpave.toolchain.compile import as_file, runtime_object
from hotpave.toolchain.link import by_file, link
from hotpave.toolchain.parallel import elsewhere, for_each_file
from hotpave.toolchain.steps import object_of, optimized

# Enough to keep a probed run quick, at a fraction of -O3's compile time.
_TIDY = "elim-avail-extern,function(early-cse,instcombine<no-verify-fixpoint>)"

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Watched:
    """A module to put probes in. It is opened only while that is done."""

    file: str
    """The file that it is, or is a part of."""
    open: Callable[[], tuple[Module, Mapping[str, Function]]]
    """Gives a fresh copy, and the functions to watch by the names of their profiles."""
    size: int = 0
    """Given for a whole file, which may be handled by another process. Its probes cannot ask the program anything."""


@dataclass(frozen=True)
class Probed:
    binary: Path
    counters: CounterFile
    parts: Sequence[tuple[slice, Mapping[str, Reader]]]
    """For each watched module, its words and the readers of its functions."""

    @property
    def has_probes(self) -> bool:
        return any(readers for _, readers in self.parts)

    def read(
        self, part: int, words: Words, profiles: Mapping[str, FunctionProfile]
    ) -> dict[str, FunctionProfile]:
        """The profiles of one module's functions, with what these probes add."""
        span, readers = self.parts[part]
        own = words[span].tolist()
        return {
            name: profiles.get(name, FunctionProfile()).model_copy(update=read(own))
            for name, read in readers.items()
        }


def build_probed(
    program: Program,
    probe: Probe,
    watched: Sequence[Watched],
    profiles: Mapping[str, FunctionProfile],
    objects: Objects,
    output: Path,
    progress: Progress,
) -> Probed:
    """The watched modules and the `objects` together take the place of their files."""

    def compile_module(number: int) -> tuple[int, dict[str, Reader], Path]:
        each = watched[number]
        job = partial(_instrument, probe, each, profiles, number, program.store)
        words, readers, source = elsewhere(partial(job, None)) if each.size else job(program)
        return words, readers, object_of(optimized(source, _TIDY), *program.codegen_flags, level=1)

    made = for_each_file(compile_module, range(len(watched)), lambda number: watched[number].size, progress)
    starts = [0, *accumulate(words for words, _, _ in made)]
    file = CounterFile(output.with_suffix(".counters"), starts[-1])
    probed = Probed(
        output, file, [(slice(*starts[n : n + 2]), readers) for n, (_, readers, _) in enumerate(made)]
    )
    if probed.has_probes:
        pairs: list[tuple[str, Path | bytes]] = [(n, path) for n, paths in objects.items() for path in paths]
        pairs += ((each.file, code) for each, (_, _, code) in zip(watched, made, strict=True))
        pairs += ((ADDED, code) for code in (file.runtime(), *map(runtime_object, probe.runtime)))
        places = (f"--defsym={COUNTERS}.{n}={COUNTERS}+{8 * start}" for n, start in enumerate(starts[:-1]))
        link(program, {**objects, **by_file(program, pairs)}, output, ["--strip-debug", *places])
    return probed


def _instrument(
    probe: Probe,
    watched: Watched,
    profiles: Mapping[str, FunctionProfile],
    number: int,
    store: Path,
    program: Program | None,
) -> tuple[int, dict[str, Reader], Path]:
    """The number of words that the module's probes take, their readers, and the module."""
    (module, functions), counters = watched.open(), Counters(program, number)
    found = {
        name: probe.instrument(function, profiles.get(name, FunctionProfile()), counters)
        for name, function in functions.items()
    }
    readers = {name: reader for name, reader in found.items() if reader}
    forget_inferences(functions[name] for name in readers)
    # Modules are compiled side by side, so only the link can tell where the words of each begin.
    if own := module.find_variable(COUNTERS):
        own.name = f"{COUNTERS}.{number}"
    module.strip_debug_information()
    return counters.size, readers, as_file(module.bitcode(), store, ".bc")
