"""Builds binaries with probes in them, and reads what the probes saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.ir import Function, Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import Program
from hotpave.profile.counter_file import CounterFile
from hotpave.profile.probe import Counters, Probe, Reader
from hotpave.rewrite.attributes import forget_inferences
from hotpave.toolchain.compile import as_file, generate_code, optimize, runtime_object
from hotpave.toolchain.link import link
from hotpave.toolchain.parallel import in_parallel

# Enough to keep a probed run quick, at a fraction of -O3's compile time.
_TIDY = "elim-avail-extern,function(early-cse,instcombine<no-verify-fixpoint>)"


@dataclass(frozen=True)
class Probed:
    binary: Path
    counters: CounterFile
    readers: Mapping[str, Reader]

    def read(self, profiles: Mapping[str, FunctionProfile]) -> dict[str, FunctionProfile]:
        """The profiles with what these probes add."""
        words = self.counters.words().tolist()
        return {
            name: profile.model_copy(update=self.readers[name](words)) if name in self.readers else profile
            for name, profile in profiles.items()
        }


def build_probed(
    program: Program,
    probe: Probe,
    functions: Mapping[str, Function],
    profiles: Mapping[str, FunctionProfile],
    objects: Sequence[bytes],
    output: Path,
) -> Probed:
    """The functions' modules, which are changed, and the `objects` together make up the program."""
    counters = Counters(program)
    found = {
        name: probe.instrument(function, profiles[name], counters) for name, function in functions.items()
    }
    readers = {name: reader for name, reader in found.items() if reader}
    file = CounterFile(output.with_suffix(".counters"), counters.size)
    if readers:
        forget_inferences(functions[name] for name in readers)
        modules = [Module(context) for context in dict.fromkeys(each.context for each in functions.values())]
        probed = in_parallel(lambda module: _compile(module, program), modules)
        contents = [*probed, *objects, file.runtime(), *map(runtime_object, probe.runtime)]
        link(program, [as_file(content, output.parent) for content in contents], output)
    return Probed(output, file, readers)


def _compile(module: Module, program: Program) -> bytes:
    module.strip_debug_information()
    return generate_code(optimize(module.bitcode(), _TIDY), *program.codegen_flags, level=1)
