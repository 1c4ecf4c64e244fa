"""Checks that `--allocator` can work, and finds what it would gain where it was not asked for."""

from collections.abc import Mapping, Sequence

from hotpave.analysis.heat import allocating_part
from hotpave.build.allocator import allocator_obstacle, linking_obstacle
from hotpave.build.binary import build
from hotpave.build.split import Split
from hotpave.measure.duel import LEAST_ROUNDS, WITH, WITHOUT, duel
from hotpave.measure.runner import Workload
from hotpave.measure.sampling import outside_shares
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Binaries
from hotpave.model.recipe import Allocator, ProgramRecipe
from hotpave.model.timing import Interval
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.study import Study
from hotpave.toolchain.mimalloc import has_source, source_folder

_LIBRARIES = ("libc.so", "libc-", "libstdc++.so", "libc++.so")
_NOTABLE_SHARE, _NOTABLE_ALLOCATION = 0.1, 0.01
_SECONDS, _MOST_SECONDS = 10, 60


def first_recipes(session: Session, allocator: Allocator) -> Mapping[str, ProgramRecipe]:
    """With nothing but the allocator. Libraries get it from the programs that are built with them."""
    names = [name for name, each in session.programs.items() if not each.is_library] or session.programs
    return {
        name: ProgramRecipe(allocator=allocator if name in names else "system") for name in session.programs
    }


def check_allocators(session: Session, recipes: Mapping[str, ProgramRecipe]) -> None:
    for name in (name for name, recipe in recipes.items() if recipe.allocator == "mimalloc"):
        program, output = session.programs[name], session.path(name, "mimalloc")
        if not (obstacle := allocator_obstacle(program, output)):
            source_folder(session.progress)
            obstacle = linking_obstacle(program, output)
        if obstacle:
            raise HotpaveError(f"mimalloc cannot be linked into {name}: it {obstacle}")


def mimalloc_gain(
    session: Session,
    study: Study,
    recipes: Mapping[str, ProgramRecipe],
    written: Binaries,
    workloads: Sequence[Workload],
) -> Interval | None:
    """The speed of hotpave's build with mimalloc over the written one, if the allocator is hot.

    Nobody has asked for it, so it downloads nothing, takes little time and never ends the run.
    """
    is_slow = 2 * LEAST_ROUNDS * sum(each.wall_seconds for each in workloads) > _MOST_SECONDS
    if is_slow or _allocating_share(study) < _NOTABLE_ALLOCATION:
        return None
    try:
        return _gain(session, study.splits, recipes, written, workloads)
    except (HotpaveError, OSError) as error:
        session.notes.append(f"mimalloc was not tried: {error}")
        return None


def _allocating_share(study: Study) -> float:
    """The library's time may as well be that of `memcpy`, but the counts tell."""
    return sum(hot.share * allocating_part(hot.unit.open(), hot.profile.blocks) for hot in study.hot.values())


def _gain(
    session: Session,
    splits: Mapping[str, Split],
    recipes: Mapping[str, ProgramRecipe],
    written: Binaries,
    workloads: Sequence[Workload],
) -> Interval | None:
    with session.stopwatch.during("running"):
        share = max(_library_share(session, workload) for workload in workloads)
    changed = {
        name: recipes[name].model_copy(update={"allocator": each.allocator})
        for name, each in first_recipes(session, "mimalloc").items()
        if each.allocator == "mimalloc"
    }
    binaries = {**written, **{name: session.path(name, "mimalloc") for name in changed}}
    if share < _NOTABLE_SHARE or any(allocator_obstacle(splits[n].program, binaries[n]) for n in changed):
        return None
    if not has_source():
        session.notes.append(
            f"The C library takes {share:.0%} of the time: `--allocator mimalloc` may help. "
            "After `hotpave setup --mimalloc`, every run measures that."
        )
        return None
    check_allocators(session, changed)
    session.progress.step("Timing it with mimalloc")
    for name, recipe in changed.items():
        build(splits[name], recipe, binaries[name], session.progress)
    with session.stopwatch.during("running"):
        result = duel(session.runner, binaries, written, workloads, _SECONDS)
    if problem := result.problems.get(WITH):
        session.notes.append(f"`--allocator mimalloc` does not suit this program: with it, it {problem}.")
    return None if result.problems else result.speedup(WITH, WITHOUT)


def _library_share(session: Session, workload: Workload) -> float:
    shares = outside_shares(session.runner, workload)
    return sum(share for file, share in shares.items() if file.name.startswith(_LIBRARIES))
