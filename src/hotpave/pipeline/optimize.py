"""`hotpave optimize`: capture, profile, tune, lay out, verify, race, report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hotpave.measure.runner import Workload
from hotpave.measure.score import named_score
from hotpave.model.errors import HotpaveError, PassError, ToolError
from hotpave.model.program import Binaries
from hotpave.model.progress import Progress
from hotpave.model.recipe import Recipe, Road
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.pipeline.steps import verify
from hotpave.pipeline.steps.allocator import check_allocators, first_recipes, mimalloc_gain
from hotpave.pipeline.steps.baseline import checked_baseline
from hotpave.pipeline.steps.choose import lack_of_budget
from hotpave.pipeline.steps.delivery import Delivery, deliver, undelivered
from hotpave.pipeline.steps.describe import describe
from hotpave.pipeline.steps.environment import shaping
from hotpave.pipeline.steps.footprint import footprint
from hotpave.pipeline.steps.outputs import Outputs
from hotpave.pipeline.steps.overwriting import check_folder
from hotpave.pipeline.steps.own import OwnBuild
from hotpave.pipeline.steps.project import landmarks
from hotpave.pipeline.steps.session import Session, open_session
from hotpave.pipeline.steps.study import Training, build_by_llvm, train
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.profile.table import DEEPER_PROBES
from hotpave.tune.cluster import Cluster
from hotpave.tune.force import expand
from hotpave.tune.subject import Decision
from hotpave.versions.levels import levels_of_this_machine

_BUILDS_AFTER_CAPTURE = 2


def optimize(settings: Settings, root: Path, progress: Progress) -> Result:
    source, forced = settings.source(root), expand(settings.force)
    outputs = Outputs(
        source, root, settings.output, settings.install, [settings.baseline], settings.train + settings.check
    )
    score = named_score(settings.score) if settings.score else None
    outputs.check_beside()
    check_folder(settings.dump, "--dump")
    if settings.baseline and not settings.baseline.is_file():
        raise HotpaveError(f"--baseline names {settings.baseline}, which is not a file")
    if settings.cluster and not forced:
        Cluster(settings.cluster).close()
    with open_session(source, root, progress, settings.keep) as session:
        _estimate(session, 0 if forced else settings.budget)
        outputs.check_tree(session)
        check_allocators(session, first_recipes(session, settings.allocator))
        commands = dict.fromkeys(settings.check, True) | dict.fromkeys(settings.train, False)
        with session.stopwatch.during("running"):
            workloads = learn_workloads(session, commands, timed=not forced, score=score)
        outputs.check_unread()
        delivery = undelivered(session, settings, workloads) or _make(session, settings, workloads)
        return deliver(session, settings, outputs, delivery)


def _make(session: Session, settings: Settings, workloads: Sequence[Workload]) -> Delivery:
    if not settings.force and (lack := lack_of_budget(settings.budget, workloads)):
        session.progress.note(f"Nothing will be tuned: {lack}.")
    own = OwnBuild(session, settings, train(session, workloads))
    baseline = checked_baseline(session, settings.baseline, own.training)
    return _described(own, *(_force(own) if settings.force else _tune(own, baseline)))


def _estimate(session: Session, budget: float) -> None:
    """The steps outside the budget take about twice as long as the build and its capture have."""
    if (seconds := _BUILDS_AFTER_CAPTURE * session.stopwatch.read().total + budget) > 120:
        session.progress.note(f"The rest of this run will take about {seconds / 60:.0f} minutes.")


def _force(own: OwnBuild) -> tuple[verify.Finish, Binaries]:
    own.force()
    if own.binaries:
        return verify.Finish("hotpave"), own.binaries
    return verify.Finish(own.session.original_road), own.session.originals


def _rivals(session: Session, training: Training) -> dict[str, Binaries]:
    """The builds by LLVM alone that behave as the original does."""
    is_small = not any(program.is_large for program in session.programs.values())
    roads: tuple[Road, ...] = ("pgo", "O3") if is_small and session.has_files else ()
    rivals = {}
    for road in (road for road in roads if road != session.original_road):
        try:
            binaries = build_by_llvm(session, road, training.counts)
            problem = verify.fault_of(session, binaries, ["baseline"], training.workloads)
        except ToolError as error:
            problem = str(error)
        if problem:
            session.notes.append(f"The {road} build was dropped: {problem}.")
        else:
            rivals[str(road)] = binaries
    return rivals


def _tune(own: OwnBuild, baseline: Binaries | None) -> tuple[verify.Finish, Binaries]:
    """If hotpave's own build fails or loses, one of the builds that it races against is delivered."""
    session, training = own.session, own.training
    _announce(session, training)
    try:
        own.tune()
    except (PassError, ToolError) as error:
        session.bugs.append(f"hotpave's build was dropped: {error}")
    contenders: dict[str, Binaries] = {"hotpave": own.binaries} if own.binaries else {}
    contenders |= _rivals(session, training) | {session.original_road: session.originals}
    contenders |= {"baseline": baseline} if baseline else {}
    with session.stopwatch.during("running"):
        finish = verify.final_race(session, contenders, training.workloads)
    timed = verify.raced_on(training.workloads)
    finish = _weighed(session, finish, contenders[finish.winner], timed)
    binaries = contenders[finish.winner]
    if own.settings.allocator == "system" and own.binaries and own.settings.budget:
        with suppress(KeyboardInterrupt):
            own.mimalloc_gain = mimalloc_gain(session, own.study, own.recipes, binaries, timed)
    elif own.settings.allocator != "system" and finish.winner != "hotpave":
        session.notes.append(f"Only hotpave's own build had {own.settings.allocator}, so this one does not.")
    return finish, binaries


def _weighed(
    session: Session, finish: verify.Finish, binaries: Binaries, timed: Sequence[Workload]
) -> verify.Finish:
    """Adds the size and memory of the winner and the original. These runs are compared like any other."""
    session.progress.step("Measuring memory", 2 * sum(each.wall_seconds for each in timed))
    before, _ = footprint(session, session.originals, timed)
    after, problem = (
        (before, None) if finish.winner == session.original_road else footprint(session, binaries, timed)
    )
    if problem:
        said = session.bugs if finish.winner == "hotpave" else session.notes
        said.append(f"The {finish.winner} build was dropped after the race: it {problem}")
        finish, after = verify.Finish(session.original_road, held_out=finish.held_out), before
    return replace(finish, footprints=(before, after))


def _announce(session: Session, training: Training) -> None:
    everything = training.workloads
    raced = verify.raced_on(everything) * (3 * verify.RACE_ROUNDS + 2)
    probed = training.trained_on * (1 + len(DEEPER_PROBES))
    runs = [*raced, *probed, *everything, *everything]
    seconds = sum(each.wall_seconds for each in [*runs, *probed, *probed])
    session.progress.note(
        f"Outside the budget, about {len(runs)} more workload runs will take about {seconds:.0f} s."
    )


def _described(own: OwnBuild, finish: verify.Finish, binaries: Binaries) -> Delivery:
    session, ours = own.session, finish.winner == "hotpave"
    session.progress.step("Writing the report")
    programs = own.programs(with_changes=ours)
    sources = (file.name for program in session.programs.values() for file in program.files)
    recipe = Recipe(
        source=session.source,
        landmarks=landmarks(session.root, sources) if session.source.build else (),
        environment=shaping(session.source, session.root),
        keep=own.settings.keep,
        road=finish.winner,
        programs=programs,
    )
    hottest = sorted(own.study.hot.items(), key=lambda item: -item[1].share)
    functions = tuple(
        describe(session, own.study.splits[each.program], each, own.decisions.get(slot, Decision()))
        for slot, each in hottest
    )
    levels = verify.levels_in(programs)
    compared = tuple(workload.compared for workload in own.training.workloads)
    result = Result(
        outputs=(),
        recipe=Path(),
        report=Path(),
        written=finish.winner,
        forced=bool(own.settings.force),
        speedups=dict(finish.speedups),
        held_out=finish.held_out,
        applied=dict(own.applied) if ours else {},
        as_built={
            file.name: file.kept for each in session.programs.values() for file in each.files if file.kept
        },
        verified=any(each.verified for each in compared),
        levels_run=tuple(level for level in levels if level in levels_of_this_machine()),
        levels_not_run=tuple(level for level in levels if level not in levels_of_this_machine()),
        compared=compared,
        functions=functions,
        layout=own.layout,
        huge_pages=own.huge_pages,
        mimalloc_gain=own.mimalloc_gain,
        original_footprint=finish.footprints[0],
        footprint=finish.footprints[1],
        interrupted=own.interrupted,
        bugs=tuple(session.bugs),
        notes=tuple(session.notes),
        seconds=session.stopwatch.read(),
    )
    return Delivery(binaries, recipe, result)
