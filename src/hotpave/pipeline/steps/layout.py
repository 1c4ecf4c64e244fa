"""The last stage of `optimize`: profile machine blocks, lay them out without and with clones, keep the fastest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import get_args

from hotpave.build.binary import Built, Linker
from hotpave.build.path_probed import build_path_probed
from hotpave.layout.paths import PathProfile
from hotpave.layout.plan import Plan, plan
from hotpave.measure.race import Race, race
from hotpave.measure.runner import Workload
from hotpave.model.errors import PassError
from hotpave.model.layout import LayoutFigures, Stage, StageFigures
from hotpave.model.recipe import ProgramRecipe
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.study import Study

STAGES: tuple[Stage, ...] = get_args(Stage)
_SLOWDOWN = 30
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 40


@dataclass(frozen=True)
class LaidOut:
    recipes: dict[str, ProgramRecipe]
    figures: LayoutFigures | None
    """None if there was no time to tell whether a layout is faster."""


@dataclass(frozen=True)
class Candidate:
    """One program at one stage."""

    binary: Path
    plan: Plan
    built: Built


Candidates = dict[Stage, dict[str, Candidate]]


def lay_out(
    session: Session,
    study: Study,
    recipes: Mapping[str, ProgramRecipe],
    workloads: Sequence[Workload],
    *,
    forced: bool,
    seconds: float,
) -> LaidOut:
    """Runs only the training workloads among `workloads`. Raises PassError if a build of its own goes wrong."""
    workloads = [workload for workload in workloads if not workload.held_out]
    rounds = min(int(seconds / (len(STAGES) * sum(each.wall_seconds for each in workloads))), _MOST_ROUNDS)
    if not forced and rounds < _LEAST_ROUNDS:
        session.notes.append("Blocks keep LLVM's order: the budget is too small to time another.")
        return LaidOut(dict(recipes), None)
    candidates = build_candidates(session, study, recipes, workloads)
    timings = None if forced else _race(session, candidates, workloads, rounds)
    kept = _fastest(timings) if timings else "cloning"
    chosen = {
        name: recipe.model_copy(update={"layout": candidates[kept][name].built.layout})
        for name, recipe in recipes.items()
    }
    return LaidOut(chosen, _figures(candidates, timings, kept))


def build_candidates(
    session: Session,
    study: Study,
    recipes: Mapping[str, ProgramRecipe],
    workloads: Sequence[Workload],
) -> Candidates:
    linkers = {name: Linker(split, recipes[name], session.progress) for name, split in study.splits.items()}
    profiles = _profile(session, study, linkers, workloads)
    session.progress.step("Laying out")
    candidates: Candidates = {stage: {} for stage in STAGES}
    for name, linker in linkers.items():
        binaries = {stage: session.path(name, f"placed-{stage}") for stage in STAGES}
        as_it_was = linker.build(None, binaries["llvm"])
        for stage, each in plan(profiles[name], text_bytes(binaries["llvm"])).items():
            built = as_it_was if stage == "llvm" else linker.build(each.layout, binaries[stage])
            candidates[stage][name] = Candidate(binaries[stage], each, built)
    return candidates


def text_bytes(binary: Path) -> int:
    from elftools.elf.elffile import ELFFile

    with binary.open("rb") as file:
        return sum(each["sh_size"] for each in ELFFile(file).iter_sections() if each.name.startswith(".text"))


def _profile(
    session: Session, study: Study, linkers: Mapping[str, Linker], workloads: Sequence[Workload]
) -> dict[str, list[PathProfile]]:
    session.progress.step("Profiling machine blocks")
    probed = {
        name: build_path_probed(linker, study.busy_files[name], session.path(name, "paths"))
        for name, linker in linkers.items()
    }
    binaries = {name: each.binary for name, each in probed.items()}
    with session.stopwatch.during("running"):
        for workload in workloads:
            if problem := session.runner.count(workload, binaries, slowdown=_SLOWDOWN):
                raise PassError(f"with probes in its machine blocks, `{workload.command}` {problem}")
    profiles = {}
    for name, each in probed.items():
        profiles[name], lost = each.read()
        if lost:
            session.notes.append(
                f"{name} has too many paths to count: {lost:,} runs of blocks were left out."
            )
    return profiles


def _race(session: Session, candidates: Candidates, workloads: Sequence[Workload], rounds: int) -> Race:
    session.progress.step(
        "Timing layouts", rounds * len(STAGES) * sum(each.wall_seconds for each in workloads)
    )
    contenders = {
        str(stage): {name: c.binary for name, c in own.items()} for stage, own in candidates.items()
    }
    with session.stopwatch.during("running"):
        result = race(session.runner, contenders, workloads, rounds)
    for stage, problem in result.problems.items():
        raise PassError(f"{'before' if stage == 'llvm' else 'after'} layout, the program {problem}")
    return result


def _fastest(timings: Race) -> Stage:
    gains = {stage: timings.speedup(stage, "llvm") for stage in STAGES[1:]}
    faster = [stage for stage, gain in gains.items() if gain.low > 1]
    return max(faster, key=lambda stage: gains[stage].estimate) if faster else "llvm"


def _figures(candidates: Candidates, timings: Race | None, kept: Stage) -> LayoutFigures:
    stages = {}
    for stage, by_program in candidates.items():
        own = by_program.values()
        layouts = [each.built.layout for each in own if each.built.layout]
        stages[stage] = StageFigures(
            taken=round(sum(each.plan.taken for each in own)),
            not_taken=round(sum(each.plan.not_taken for each in own)),
            functions=sum(len(layout.functions) for layout in layouts),
            clones=sum(function.clones for layout in layouts for function in layout.functions.values()),
            text_bytes=sum(text_bytes(each.binary) for each in own),
            cache_misses=round(sum(each.plan.cache_misses for each in own)),
            seconds=sum(map(median, timings.seconds[stage])) if timings else None,
            speedup=timings.speedup(stage, "llvm") if timings and stage != "llvm" else None,
        )
    refusals = (each.built.refused for own in candidates.values() for each in own.values())
    refused = dict.fromkeys(f"{symbol} {reason}" for own in refusals for symbol, reason in own.items())
    return LayoutFigures(stages=stages, kept=kept, refused=tuple(refused))
