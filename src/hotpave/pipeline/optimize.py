"""`hotpave optimize`: capture, profile, tune, link, verify, race, report."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hotpave.build.base import pack_counts
from hotpave.build.binary import build
from hotpave.build.parallel import together
from hotpave.build.references import build_pgo
from hotpave.model.errors import HotpaveError, PassError, ToolError
from hotpave.model.files import write_atomically
from hotpave.model.program import Binaries
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe, Recipe
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.passes.table import PASSES
from hotpave.pipeline import choose, hot, stored, verify
from hotpave.pipeline.describe import describe, dump
from hotpave.pipeline.outputs import Outputs
from hotpave.pipeline.session import Session, open_session
from hotpave.pipeline.study import Study, Training, cut_out, deepen, make_bases, train
from hotpave.profile.table import DEEPER_PROBES
from hotpave.report.page import result_page
from hotpave.tune.force import expand
from hotpave.tune.subject import Decision
from hotpave.tune.trial import Slot
from hotpave.versions.levels import levels_of_this_machine


@dataclass
class Own:
    """hotpave's own build, as far as it has come. `binaries` is set once they are verified."""

    study: Study | None = None
    decisions: Mapping[Slot, Decision] = field(default_factory=dict)
    recipes: dict[str, ProgramRecipe] = field(default_factory=dict)
    applied: Counter[str] = field(default_factory=Counter)
    binaries: Binaries | None = None


def optimize(settings: Settings, root: Path, progress: Progress) -> Result:
    source, forced = settings.source(root), expand(settings.force)
    outputs = Outputs(source, root, settings.output, settings.install)
    if settings.baseline and not settings.baseline.is_file():
        raise HotpaveError(f"--baseline names {settings.baseline}, which is not a file")
    with open_session(source, root, progress) as session:
        outputs.check_tree(session)
        commands = dict.fromkeys(settings.check, True) | dict.fromkeys(settings.train, False)
        training = train(session, commands, settings.keep, timed=not forced)
        own, contenders = Own(), dict[str, Binaries]()
        if forced:
            _force(session, settings, training, own)
        else:
            _announce(session, training)
            contenders = _tune(session, settings, training, own)
        if own.binaries:
            contenders = {"hotpave": own.binaries, **contenders}
        with session.stopwatch.during("running"):
            finish = (
                verify.Finish("hotpave")
                if forced
                else verify.final_race(session, contenders, training.workloads)
            )
        return _deliver(session, settings, outputs, training, own, finish, contenders[finish.winner])


def _force(session: Session, settings: Settings, training: Training, own: Own) -> None:
    names = expand(settings.force)
    probes = {need for name in names if name in PASSES for need in PASSES[name].needs}
    session.progress.step("Optimizing with LLVM's profile")
    bases = make_bases(session, training.prepared, training.counts)
    own.study = cut_out(session, bases, training.trained_on, hot.FOR_FORCING)
    own.study = deepen(session, own.study, training.trained_on, probes)
    if session.bugs:
        raise PassError(session.bugs[0])
    own.decisions = choose.by_force(session, own.study, names, settings.level)
    _build_and_verify(session, settings, training, own)


def _tune(session: Session, settings: Settings, training: Training, own: Own) -> dict[str, Binaries]:
    """Returns the builds to race against. If hotpave's own fails, one of those is still delivered."""
    pgo = {name: session.path(name, "pgo") for name in session.programs}

    bases: dict[str, bytes] = {}
    session.progress.step("Optimizing with LLVM's profile")
    together(
        lambda: bases.update(make_bases(session, training.prepared, training.counts)),
        *(
            partial(build_pgo, program, training.prepared[name], training.counts[name], pgo[name])
            for name, program in session.programs.items()
        ),
    )
    try:
        own.study = cut_out(session, bases, training.trained_on, hot.FOR_TUNING)
        own.study = deepen(session, own.study, training.trained_on, DEEPER_PROBES if settings.budget else ())
        with session.stopwatch.during("tuning"):
            own.decisions = choose.by_timing(
                session, own.study, training.trained_on, settings.level, settings.budget
            )
        _build_and_verify(session, settings, training, own)
    except (PassError, ToolError) as error:
        session.bugs.append(f"hotpave's build was dropped: {error}")
    rivals: dict[str, Binaries] = {"pgo": pgo, "O3": training.plain}
    if settings.baseline:
        rivals["baseline"] = {**training.plain, next(iter(pgo)): settings.baseline.absolute()}
    return rivals


def _announce(session: Session, training: Training) -> None:
    trained, everything = training.trained_on, training.workloads
    raced = verify.raced_on(everything) * 3 * verify.race_rounds(everything)
    probed = trained * (1 + len(DEEPER_PROBES))
    runs = [*raced, *probed, *everything, *everything]
    seconds = sum(each.wall_seconds for each in [*runs, *probed, *probed])
    session.progress.note(
        f"Outside the budget, about {len(runs)} more workload runs will take about {seconds:.0f} s."
    )


def _build_and_verify(session: Session, settings: Settings, training: Training, own: Own) -> None:
    assert own.study
    session.progress.step("Linking")
    binaries = {name: session.path(name, "hotpave") for name in session.programs}
    functions: dict[str, list[FunctionRecipe]] = {name: [] for name in binaries}
    for slot, each in own.study.hot.items():
        decision = own.decisions.get(slot, Decision())
        functions[each.program].append(
            FunctionRecipe(
                name=each.unit.name,
                fingerprint=each.unit.fingerprint,
                variants=decision.variants,
                shift=decision.shift,
                calls=each.profile.calls,
                edges=each.profile.edges,
            )
        )
        if settings.dump:
            dump(settings.dump, each, decision)
    for name, split in own.study.splits.items():
        own.recipes[name] = ProgramRecipe(functions=tuple(functions[name]))
        own.applied += build(split, own.recipes[name], binaries[name])
    with session.stopwatch.during("running"):
        problem = verify.check_levels(session, binaries, verify.levels_in(own.recipes), training.workloads)
    if problem:
        raise PassError(f"with {', '.join(own.applied) or 'no change'}, {problem}")
    own.binaries = binaries


def _deliver(
    session: Session,
    settings: Settings,
    outputs: Outputs,
    training: Training,
    own: Own,
    finish: verify.Finish,
    binaries: Binaries,
) -> Result:
    session.progress.step("Writing the report")
    ours = finish.winner == "hotpave"
    recipe_path, report_path = outputs.beside(".recipe.json"), outputs.beside(".report.html")
    programs = {
        name: (own.recipes[name] if ours else ProgramRecipe()).model_copy(update={"pgo": pack_counts(counts)})
        for name, counts in training.counts.items()
    }
    folder = os.path.relpath(session.root.resolve(), recipe_path.parent.resolve())
    recipe = Recipe(
        folder=folder, source=session.source, keep=settings.keep, road=finish.winner, programs=programs
    )
    hottest = sorted(own.study.hot.items() if own.study else (), key=lambda item: -item[1].share)
    functions = tuple(describe(session, each, own.decisions.get(slot, Decision())) for slot, each in hottest)
    levels = verify.levels_in(programs)
    compared = tuple(workload.compared for workload in training.workloads)
    result = Result(
        outputs=tuple(outputs.write(session, binaries)),
        recipe=recipe_path,
        report=report_path,
        written=finish.winner,
        forced=bool(settings.force),
        speedups=dict(finish.speedups),
        held_out=finish.held_out,
        applied=dict(own.applied) if ours else {},
        verified=any(each.verified for each in compared),
        levels_run=tuple(level for level in levels if level in levels_of_this_machine()),
        levels_not_run=tuple(level for level in levels if level not in levels_of_this_machine()),
        compared=compared,
        functions=functions,
        bugs=tuple(session.bugs),
        notes=tuple(session.notes),
        seconds=session.stopwatch.read(),
    )
    stored.save(recipe_path, recipe)
    write_atomically(report_path, result_page(result))
    return result.model_copy(update={"seconds": session.stopwatch.read()})
