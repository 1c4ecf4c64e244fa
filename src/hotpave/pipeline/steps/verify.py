"""The last word on a binary: every workload at every CPU level in it, and a race against the original."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from hotpave.capture.interface import breach
from hotpave.measure.race import Race, race
from hotpave.measure.runner import Workload
from hotpave.measure.statistics import TAIL
from hotpave.model.files import write_atomically
from hotpave.model.program import Binaries
from hotpave.model.recipe import LEVELS, Level, ProgramRecipe, Road
from hotpave.model.result import Footprint
from hotpave.model.timing import Interval
from hotpave.pipeline.steps.session import Session
from hotpave.versions.levels import capped, levels_of_this_machine

RACE_ROUNDS = 6
_SHORT_RACE_SECONDS = 20
_TIE = 0.99
_SECOND_TAIL = TAIL - 2**-RACE_ROUNDS
"""A second race gets the risk that the first has left. That one shows a false gain only if all its rounds do."""


@dataclass(frozen=True)
class Finish:
    winner: Road
    speedups: Mapping[str, Interval] = field(default_factory=dict)
    held_out: bool = False
    footprints: tuple[Footprint | None, Footprint | None] = (None, None)
    """The original's and the winner's."""


def levels_in(recipes: Mapping[str, ProgramRecipe]) -> list[Level]:
    used = {variant.level for recipe in recipes.values() for f in recipe.functions for variant in f.variants}
    return [level for level in LEVELS if level in used or level == "baseline"]


def fault_of(
    session: Session, binaries: Binaries, levels: Sequence[Level], workloads: Sequence[Workload]
) -> str | None:
    """How a candidate falls short of the original, in its ELF interface or on a workload."""
    for name, program in session.programs.items():
        if binaries[name] != program.original and (problem := breach(program, binaries[name])):
            return f"{name} {problem}"
    with session.stopwatch.during("running"):
        return check_levels(session, binaries, levels, workloads)


def check_levels(
    session: Session, binaries: Binaries, levels: Sequence[Level], workloads: Sequence[Workload]
) -> str | None:
    """What went wrong, if anything did."""
    runnable = [level for level in levels if level in levels_of_this_machine()]
    session.progress.step("Verifying", len(runnable) * sum(workload.wall_seconds for workload in workloads))
    for level in reversed(runnable):
        copies = {name: session.path(name, "capped") for name in binaries}
        for name, binary in binaries.items():
            write_atomically(copies[name], capped(binary.read_bytes(), level), executable=True)
        for workload in workloads:
            if problem := session.runner.run(workload, copies, slowdown=3).problem:
                where = f" on a CPU of the level {level}" if len(levels) > 1 else ""
                return f"`{workload.command}` {problem}{where}"
    return None


def raced_on(workloads: Sequence[Workload]) -> list[Workload]:
    return [workload for workload in workloads if workload.held_out] or list(workloads)


def final_race(session: Session, contenders: Mapping[str, Binaries], workloads: Sequence[Workload]) -> Finish:
    """The original has to be among the contenders, and all others must have been verified."""
    timed, original = raced_on(workloads), session.original_road
    seconds = RACE_ROUNDS * len(contenders) * sum(each.wall_seconds for each in timed)
    session.progress.step("Racing", seconds)
    result = race(session.runner, contenders, timed, RACE_ROUNDS)
    if seconds < _SHORT_RACE_SECONDS and not result.problems and _is_close(result, original):
        session.progress.step("Racing again for longer, since it is close", 2 * seconds)
        result = replace(race(session.runner, contenders, timed, 2 * RACE_ROUNDS), tail=_SECOND_TAIL)
    for name, problem in result.problems.items():
        if name == "hotpave":
            session.bugs.append(f"hotpave's build was dropped: it {problem}")
        else:
            session.notes.append(f"The {name} build left the race: it {problem}.")
    winner = _winner(result, original)
    rivals = [name for name in result.seconds if name != "hotpave" and winner in result.seconds]
    speedups = {name: result.speedup(winner, name) for name in rivals if name != winner}
    return Finish(winner, speedups, timed[0].held_out)


def _is_close(result: Race, original: Road) -> bool:
    """Whether noise could have decided against the faster build."""
    winner = _fastest(result, original)
    leads = (result.speedup(winner, rival) for rival in result.seconds if rival not in (winner, "baseline"))
    return winner != _winner(result, original) or any(lead.low < _TIE - 0.01 for lead in leads)


def _winner(result: Race, original: Road) -> Road:
    """A gain within the noise is no gain, and no reason to give up the original."""
    fastest = _fastest(result, original)
    if fastest == original or original not in result.seconds:
        return original
    return fastest if result.speedup(fastest, original).low > 1 else original


def _fastest(result: Race, original: Road) -> Road:
    """A tie goes to the earlier, whose changes were each confirmed in far more timings than a race has."""
    roads: list[Road] = [road for road in get_args(Road) if road in result.seconds]
    winner = roads[0] if roads else original
    for rival in roads[1:]:
        lead = result.speedup(winner, rival)
        if lead.estimate < _TIE or lead.high < 1:
            winner = rival
    return winner
