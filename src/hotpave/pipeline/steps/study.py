"""All that is learned about a program before anything is changed: its bases, hot functions and their profiles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from hotpave.build.base import Modules, make_bases, preparer
from hotpave.build.counts import Counts
from hotpave.build.probed import Watched
from hotpave.build.references import build_pgo, build_plain
from hotpave.build.split import Split, Unit, split
from hotpave.ir import Function, Module
from hotpave.measure.runner import Workload
from hotpave.model.errors import HotpaveError, PassError, ToolError, first_error
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import Binaries, File, Objects
from hotpave.model.recipe import Road
from hotpave.pipeline.steps.hot import Reach, find_hot
from hotpave.pipeline.steps.probing import Probing, take_profile
from hotpave.pipeline.steps.responsible import keep_responsible_files
from hotpave.pipeline.steps.session import Session
from hotpave.profile import pgo
from hotpave.profile.table import DEEPER_PROBES
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.steps import size_of
from hotpave.tune.subject import Hot
from hotpave.tune.trial import Slot

_NO_C_LIBRARY = "profiling needs the C library, and it is linked without one, as with -nostdlib"


@dataclass(frozen=True)
class Training:
    """What the original and LLVM's own profile tell."""

    workloads: Sequence[Workload]
    counts: Mapping[str, str]

    @property
    def trained_on(self) -> list[Workload]:
        return [workload for workload in self.workloads if not workload.held_out]


@dataclass(frozen=True)
class Study:
    splits: Mapping[str, Split] = field(default_factory=dict)
    rests: Mapping[str, Objects] = field(default_factory=dict)
    """The objects for all but the hot functions."""
    hot: Mapping[Slot, Hot] = field(default_factory=dict)
    busy_files: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The files of each program in which nearly all the work is done."""


def train(session: Session, workloads: Sequence[Workload]) -> Training:
    counts = dict.fromkeys(session.programs, pgo.NO_COUNTS)
    while session.has_files:
        try:
            counts |= _count(session, workloads)
            break
        except (PassError, ToolError):
            if not keep_responsible_files(
                session, workloads, partial(build_plain, progress=session.progress)
            ):
                raise
    session.notes += (
        f"No training workload loaded {name}, so it is neither profiled nor verified."
        for name, program in session.programs.items()
        if counts[name] == pgo.NO_COUNTS and program.taken
    )
    session.leave_cold_files(counts)
    return Training(workloads, counts)


def _count(session: Session, workloads: Sequence[Workload]) -> dict[str, str]:
    session.progress.step("Compiling with LLVM's probes")
    instrumented = {name: binary for name in session.programs if (binary := _instrument(session, name))}
    session.progress.step("Counting with LLVM's probes", 1.5 * sum(each.wall_seconds for each in workloads))
    with session.stopwatch.during("running"):
        return pgo.collect(session.runner, workloads, instrumented, session.scratch) if instrumented else {}


def _instrument(session: Session, name: str) -> Path | None:
    """This is the first time that code is generated, and so shows which files' assembly LLVM refuses."""
    program, failures = session.programs[name], dict[str, str]()
    prepare = preparer(program, session.keep)

    def compile_file(file: File) -> list[Path]:
        try:
            return [pgo.instrumented_object(program, prepare(file))]
        except ToolError as error:
            failures[file.name] = f"LLVM does not compile it: {first_error(str(error))}"
            return []

    files = list(program.taken.values())
    made = for_each_file(compile_file, files, lambda file: size_of(file.bitcode), session.progress)
    session.keep_files(name, dict(sorted(failures.items())))
    program, output = session.programs[name], session.path(name, "instrumented")
    if not (
        objects := {
            file.name: own for file, own in zip(files, made, strict=True) if file.name in program.taken
        }
    ):
        return None
    try:
        pgo.link_instrumented(program, objects, output)
    except ToolError as error:
        if (
            "undefined symbol" in str(error)
            and "libclang_rt.profile" in str(error).partition("referenced by")[2]
        ):
            raise HotpaveError(f"{name} cannot be optimized: {_NO_C_LIBRARY}") from None
        raise
    return output


def bases_of(session: Session, counts: Mapping[str, str]) -> dict[str, Modules]:
    session.progress.step("Optimizing with LLVM's profile")
    return {
        name: make_bases(program, session.keep, Counts.of(counts[name], program.store), session.progress)
        for name, program in session.programs.items()
    }


def build_by_llvm(session: Session, road: Road, counts: Mapping[str, str]) -> Binaries:
    """One of the builds that hotpave's own races against."""
    if road in ("original", session.original_road):
        return session.originals
    session.progress.step(
        "Compiling with plain -O3" if road == "O3" else "Compiling with LLVM's profile alone"
    )
    return {
        name: build_plain(program, session.path(name, road), session.progress)
        if road == "O3"
        else build_pgo(program, session.keep, counts[name], session.path(name, road), session.progress)
        for name, program in session.programs.items()
    }


def cut_out(
    session: Session, bases: Mapping[str, Modules], workloads: Sequence[Workload], reach: Reach
) -> Study:
    """A study with exact edge counts."""
    session.progress.step("Profiling edges")
    heat = find_hot(session, bases, workloads, reach)
    session.progress.step("Compiling the hot functions apart")
    splits, rests, hot = {}, {}, {}
    for name, program in session.programs.items():
        counted = heat[name].functions
        whole, units = split(program, bases[name], list(counted)), {}
        for index, (unit, (share, profile)) in enumerate(
            zip(whole.units.values(), counted.values(), strict=True)
        ):
            units[unit.name] = unit.with_counts(profile.calls, profile.edges)
            profile = profile.model_copy(update={"fingerprint": unit.fingerprint})
            hot[Slot(name, index)] = Hot(name, units[unit.name], profile, share)
        splits[name] = replace(whole, units=units)
        session.progress.step("Compiling the rest")
        rests[name] = whole.rest_objects(session.progress)
    return Study(splits, rests, hot, {name: each.busy_files for name, each in heat.items()})


def _watched(unit: Unit) -> Watched:
    def open_unit() -> tuple[Module, dict[str, Function]]:
        function = unit.open()
        return function.module, {unit.name: function}

    return Watched(unit.file, open_unit)


def deepen(session: Session, study: Study, workloads: Sequence[Workload], probes: Collection[str]) -> Study:
    """Adds the deeper profiles that are asked for."""
    profiles: dict[str, dict[str, FunctionProfile]] = {name: {} for name in study.splits}
    for each in study.hot.values():
        profiles[each.program][each.unit.name] = each.profile
    for probe in (probe for name, probe in DEEPER_PROBES.items() if name in probes):
        session.progress.step(f"Profiling {probe.name}", 3 * sum(each.wall_seconds for each in workloads))
        programs = {
            name: Probing([_watched(unit) for unit in each.units.values()], profiles[name], study.rests[name])
            for name, each in study.splits.items()
        }
        try:
            taken = take_profile(session, probe, programs, workloads)
            profiles = {name: each.profiles() for name, each in taken.items()}
        except (PassError, ToolError) as error:
            session.bugs.append(str(error))
    hot = {
        slot: replace(each, profile=profiles[each.program][each.unit.name])
        for slot, each in study.hot.items()
    }
    return replace(study, hot=hot)
