"""Decides on huge pages, by relinking the original: they stay if it gets faster and not much larger."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hotpave.build.binary import with_memory
from hotpave.build.finishing import link_finished
from hotpave.build.huge_pages import may_reserve_heap
from hotpave.measure.duel import LEAST_ROUNDS, WITH, WITHOUT, duel
from hotpave.measure.memory import cold_seconds_per_byte, peak_memory
from hotpave.measure.runner import Workload
from hotpave.model.program import Binaries
from hotpave.model.recipe import LARGEST_HEAP, HugePages, ProgramRecipe
from hotpave.model.result import HugePageFigures
from hotpave.pipeline.steps.session import Session

Recipes = Mapping[str, ProgramRecipe]

_MIB = 1 << 20
_LEAST_PEAK = _MIB
_HEADROOM, _LEAST_BOUND = 4, 128
_MOST_GROWTH, _FREE_GROWTH = 1.25, 8 * _MIB
_FRAGMENTS = 256 * _MIB
"""About as much as a machine has free in pieces too small to hand back. Beyond that, small pages are cold too."""
_SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def force_huge_pages(session: Session, recipes: Recipes) -> Recipes:
    return next(_candidates(session, recipes, peak=0))


def race_huge_pages(
    session: Session, recipes: Recipes, workloads: Sequence[Workload], seconds: float
) -> tuple[Recipes, HugePageFigures | None]:
    """Times only the training workloads, but holds all to their memory. No figures mean that it was not tried."""
    deadline, timed = time.monotonic() + seconds, [each for each in workloads if not each.held_out]
    least = 2 * LEAST_ROUNDS * sum(each.wall_seconds for each in timed)
    if not _system_has_them() or not _executables(session) or seconds < least:
        return recipes, None
    session.progress.step("Trying huge pages")
    plain = _relinked(session, recipes, "small-pages")
    peaks = {each: peak_memory(session.runner, each, plain)[0] for each in timed}
    if (peak := max(peaks.values())) < _LEAST_PEAK:
        return recipes, None
    peaks |= {each: peak_memory(session.runner, each, plain)[0] for each in workloads if each.held_out}
    cold = cold_seconds_per_byte()
    handicaps = {each: cold * min(peaks[each], _FRAGMENTS) for each in timed}
    for candidate in _candidates(session, recipes, peak):
        binaries = _relinked(session, candidate, "huge-pages")
        figures = _weigh(session, binaries, peaks)
        if figures.problem and time.monotonic() < deadline:
            continue
        if figures.problem:
            break
        result = duel(session.runner, binaries, plain, timed, deadline - time.monotonic(), handicaps)
        if result.problems:
            return recipes, figures.model_copy(
                update={"problem": f"it {next(iter(result.problems.values()))}"}
            )
        speedup = result.speedup(WITH, WITHOUT)
        outcome = {"speedup": speedup, "kept": speedup.low > 1, "cold_seconds": max(handicaps.values())}
        figures = figures.model_copy(update=outcome)
        return candidate if figures.kept else recipes, figures
    return recipes, figures


def _system_has_them() -> bool:
    with suppress(OSError):
        return "[never]" not in _SETTING.read_text()
    return False


def _executables(session: Session) -> list[str]:
    """A library cannot know whether its host has a sandbox that kills for a new system call."""
    return [name for name, each in session.programs.items() if not each.is_library]


def _candidates(session: Session, recipes: Recipes, peak: int) -> Iterator[Recipes]:
    """With the heap, and then without: freed blocks leave holes in it, where a mapping would be given back."""
    bound = max(1 << (_HEADROOM * peak // _MIB).bit_length(), _LEAST_BOUND)
    names = _executables(session)
    with_heap = [
        n for n in names if recipes[n].allocator == "system" and may_reserve_heap(session.programs[n])
    ]
    for chosen in (with_heap, []) if with_heap else ([],):
        heaps = {name: min(bound, LARGEST_HEAP) if name in chosen else 0 for name in names}
        yield dict(recipes) | {
            name: recipes[name].model_copy(update={"huge_pages": HugePages(heap=heap, blocks=bound)})
            for name, heap in heaps.items()
        }


def _relinked(session: Session, recipes: Recipes, purpose: str) -> Binaries:
    return {
        name: link_finished(with_memory(session.programs[name], recipe), {}, session.path(name, purpose))
        for name, recipe in recipes.items()
    }


def _weigh(session: Session, binaries: Binaries, peaks: Mapping[Workload, int]) -> HugePageFigures:
    """The figures of the first workload that objects, or else of the largest."""
    weighed = []
    for workload, before in peaks.items():
        after, problem = peak_memory(session.runner, workload, binaries)
        if not problem and after > _MOST_GROWTH * before + _FREE_GROWTH:
            problem = "needs too much more memory"
        problem = problem and f"`{workload.command}` {problem}"
        weighed.append(HugePageFigures(peak_before=before, peak_after=after, problem=problem))
        if problem:
            return weighed[-1]
    return max(weighed, key=lambda each: each.peak_before)
