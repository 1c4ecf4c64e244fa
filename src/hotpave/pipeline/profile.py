"""`hotpave profile`: the counts alone."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hotpave.analysis.heat import counted_heat
from hotpave.analysis.picture import places_of_sites
from hotpave.build.base import make_bases
from hotpave.build.counts import Counts
from hotpave.build.merging import Merged, merge
from hotpave.build.probed import Watched
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError
from hotpave.model.location import Location
from hotpave.model.profile import FunctionProfile, Profile
from hotpave.model.program import Source, plain_name
from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.pipeline.steps import stored
from hotpave.pipeline.steps.hot import FOR_FORCING
from hotpave.pipeline.steps.inputs import IR_SUFFIXES, find_function, number, read_module, write_module
from hotpave.pipeline.steps.probing import Probing, take_profile
from hotpave.pipeline.steps.session import Session, open_session
from hotpave.profile import edges
from hotpave.profile.table import DEEPER_PROBES


@dataclass(frozen=True)
class Profiled:
    profile: Profile
    """The functions that ran come first, the hottest at the top."""
    module: Module
    """The IR that the counts belong to."""
    places: Mapping[str, Mapping[int, Location]]

    def only(self, function: str | None) -> Profile:
        if function is None:
            return self.profile
        name = find_function(self.module, function).name
        return Profile(functions={name: self.profile.functions[name]})

    def save(self, path: Path, ir: Path | None) -> None:
        stored.save(path, self.profile)
        if ir:
            write_module(self.module, ir)


def profile(settings: Settings, root: Path, progress: Progress) -> Profiled:
    """One file is profiled just as `hotpave opt` reads it, so that the counts fit there."""
    source = settings.source(root)
    module = read_module(root / source.files[0], source.cflags) if len(source.files) == 1 else None
    with _linkable(source, module) as source, open_session(source, root, progress) as session:
        program = next(iter(session.programs.values()))
        merged = Merged(program, module, program.files[0].name, {}) if module else _merged_bases(session)
        module, profiles = merged.module, _count(session, merged, settings)
    ran = [function for function, each in profiles.items() if each.calls]
    return Profiled(
        Profile(functions=profiles), module, {f: places_of_sites(module.function(f)) for f in ran}
    )


@contextmanager
def _linkable(source: Source, module: Module | None) -> Iterator[Source]:
    """IR is linked as hotpave has read it: clang is stricter about how the file was saved."""
    if not module or Path(source.files[0]).suffix not in IR_SUFFIXES:
        yield source
        return
    with tempfile.NamedTemporaryFile(suffix=".bc") as file:
        Path(file.name).write_bytes(module.bitcode())
        yield source.model_copy(update={"files": (file.name,)})


def _merged_bases(session: Session) -> Merged:
    """The user gets one file of IR, to look at with `opt` and `cfg`."""
    program = next(iter(session.programs.values()))
    if not program.taken:
        reasons = (f"{file.name}: {file.kept}" for file in program.files[:3])
        raise HotpaveError(f"{program.name} has no file that hotpave can compile. {'; '.join(reasons)}")
    merged = merge(program, make_bases(program, (), Counts(), session.progress))
    for symbol in merged.module.globals:
        if symbol.name != plain_name(symbol.name) and not symbol.is_declaration:
            symbol.visibility, symbol.linkage, symbol.name = "default", "internal", plain_name(symbol.name)
    return merged


def _count(session: Session, merged: Merged, settings: Settings) -> dict[str, FunctionProfile]:
    name, module = merged.program.name, merged.module
    profiles = number(module)
    session.progress.step("Running the program twice")
    workloads = [session.runner.learn(command, session.originals, timed=False) for command in settings.train]

    def open_copy() -> tuple[Module, dict[str, Function]]:
        copy = Module.parse(module.bitcode())
        return copy, {function: copy.function(function) for function in watched}

    watched = [
        f.name
        for f in module.definitions
        if "naked" not in f.attributes and f.linkage != "available_externally"
    ]
    for probe in (edges.PROBE, *DEEPER_PROBES.values()):
        session.progress.step(f"Profiling {probe.name}", 3 * sum(each.wall_seconds for each in workloads))
        probing = Probing([Watched(merged.file, open_copy)], profiles, merged.others)
        profiles = take_profile(session, probe, {name: probing}, workloads)[name].profiles()
        if probe is edges.PROBE:
            profiles = _hottest_first(module, profiles)
            watched = [function for function, each in profiles.items() if each.calls][: FOR_FORCING.most]
            if not watched:
                raise HotpaveError(f"no workload ran or loaded {name}; let one start it as {{bin}}")
            for function, each in profiles.items():
                edges.set_weights(module.function(function), each.calls, each.edges)
    return profiles


def _hottest_first(module: Module, profiles: dict[str, FunctionProfile]) -> dict[str, FunctionProfile]:
    heats = {name: counted_heat(module.function(name), each.blocks) for name, each in profiles.items()}
    return {name: profiles[name] for name in sorted(profiles, key=lambda name: -heats[name])}
