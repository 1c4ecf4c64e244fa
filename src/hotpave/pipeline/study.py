"""All that is learned about a program before anything is changed: its base, hot functions and their profiles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hotpave.build.base import make_base
from hotpave.build.references import build_plain
from hotpave.build.split import Split, split
from hotpave.measure.runner import Workload
from hotpave.model.errors import PassError, ToolError
from hotpave.pipeline.hot import Reach, find_hot
from hotpave.pipeline.probing import Profiles, Watched, take_profile
from hotpave.pipeline.session import Session
from hotpave.pipeline.workloads import learn_workloads
from hotpave.profile import pgo
from hotpave.profile.table import DEEPER_PROBES
from hotpave.toolchain.compile import generate_code
from hotpave.toolchain.parallel import together
from hotpave.tune.subject import Hot
from hotpave.tune.trial import Slot


@dataclass(frozen=True)
class Training:
    """What plain builds and LLVM's own profile tell."""

    prepared: Mapping[str, bytes]
    plain: Mapping[str, Path]
    workloads: Sequence[Workload]
    counts: Mapping[str, str]

    @property
    def trained_on(self) -> list[Workload]:
        return [workload for workload in self.workloads if not workload.held_out]


@dataclass(frozen=True)
class Study:
    splits: Mapping[str, Split]
    rests: Mapping[str, bytes]
    """The object for all but the hot functions."""
    hot: Mapping[Slot, Hot]


def build_originals(
    session: Session, keep: Sequence[str]
) -> tuple[dict[str, bytes], dict[str, Path], dict[str, Path]]:
    """The prepared modules, and the plain and the instrumented binaries."""
    session.progress.step("Compiling with -O3 and with LLVM's probes")
    prepared = session.prepared(keep)
    plain = {name: session.path(name, "O3") for name in prepared}
    instrumented = {name: session.path(name, "instrumented") for name in prepared}
    together(
        *(partial(build_plain, program, plain[name]) for name, program in session.programs.items()),
        *(
            partial(pgo.instrument, p, prepared[name], instrumented[name])
            for name, p in session.programs.items()
        ),
    )
    return prepared, plain, instrumented


def train(session: Session, commands: Mapping[str, bool], keep: Sequence[str], *, timed: bool) -> Training:
    """`commands` says of each workload whether it is held out."""
    prepared, plain, instrumented = build_originals(session, keep)
    with session.stopwatch.during("running"):
        workloads = learn_workloads(session, commands, plain, timed=timed)
        session.progress.step(
            "Counting with LLVM's probes", 1.5 * sum(each.wall_seconds for each in workloads)
        )
        counts = pgo.collect(session.runner, workloads, instrumented, session.scratch)
    session.notes += (
        f"No training workload loaded {name}, so it is neither profiled nor verified."
        for name in counts
        if counts[name] == pgo.NO_COUNTS
    )
    return Training(prepared, plain, workloads, counts)


def make_bases(
    session: Session, prepared: Mapping[str, bytes], counts: Mapping[str, str]
) -> dict[str, bytes]:
    return {name: make_base(prepared[name], counts[name], session.scratch) for name in prepared}


def cut_out(
    session: Session, bases: Mapping[str, bytes], workloads: Sequence[Workload], reach: Reach
) -> Study:
    """A study with exact edge counts."""
    session.progress.step("Profiling edges")
    counted = find_hot(session, bases, workloads, reach)
    session.progress.step("Compiling the hot functions apart")
    splits, rests, hot = {}, {}, {}
    for name, program in session.programs.items():
        whole, units = split(program, bases[name], list(counted[name])), {}
        for index, unit in enumerate(whole.units.values()):
            share, profile = counted[name][unit.name]
            units[unit.name] = unit.with_counts(profile.calls, profile.edges)
            profile = profile.model_copy(update={"fingerprint": unit.fingerprint})
            hot[Slot(name, index)] = Hot(name, units[unit.name], profile, share)
        splits[name] = replace(whole, units=units)
        rests[name] = generate_code(whole.optimized_rest(), *whole.codegen_flags)
    return Study(splits, rests, hot)


def deepen(session: Session, study: Study, workloads: Sequence[Workload], probes: Collection[str]) -> Study:
    """Adds the deeper profiles that are asked for."""
    profiles: Profiles = {name: {} for name in study.splits}
    for each in study.hot.values():
        profiles[each.program][each.unit.name] = each.profile
    for probe in (probe for name, probe in DEEPER_PROBES.items() if name in probes):
        session.progress.step(f"Profiling {probe.name}", 3 * sum(each.wall_seconds for each in workloads))
        watched = {
            name: Watched({unit.name: unit.open() for unit in each.units.values()}, [study.rests[name]])
            for name, each in study.splits.items()
        }
        try:
            profiles = take_profile(session, probe, watched, profiles, workloads)[-1]
        except (PassError, ToolError) as error:
            session.bugs.append(str(error))
    hot = {
        slot: replace(each, profile=profiles[each.program][each.unit.name])
        for slot, each in study.hot.items()
    }
    return replace(study, hot=hot)
