"""`hotpave bisect`: which build first breaks a workload, and which of hotpave's changes does it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.analysis.picture import places_of_sites
from hotpave.build.binary import build
from hotpave.build.counts import pack_counts
from hotpave.build.split import Split
from hotpave.build.variants import optimize_variant
from hotpave.measure.runner import Workload
from hotpave.model.bisection import Bisection, Culprit
from hotpave.model.errors import HotpaveError, PassError, ToolError
from hotpave.model.files import write_atomically
from hotpave.model.location import Location
from hotpave.model.program import Binaries, plain_name
from hotpave.model.progress import Progress
from hotpave.model.recipe import FORMAT, Change, ProgramRecipe, Recipe
from hotpave.model.settings import Settings
from hotpave.pipeline.apply import narrow_to, resume
from hotpave.pipeline.steps import stored, verify
from hotpave.pipeline.steps.culprits import Recipes, Step, narrow, only, steps_of, with_each_rival
from hotpave.pipeline.steps.environment import shaping
from hotpave.pipeline.steps.overwriting import check_folder, mark_folder
from hotpave.pipeline.steps.own import OwnBuild
from hotpave.pipeline.steps.session import Session, open_session
from hotpave.pipeline.steps.study import bases_of, build_by_llvm, train
from hotpave.pipeline.steps.workloads import learn_workloads
from hotpave.report.bisection import bisection_summary
from hotpave.toolchain.compile import demangle
from hotpave.tune.force import expand
from hotpave.versions.levels import levels_of_this_machine


def bisect(
    settings: Settings, recipe: Recipe | None, root: Path, folder: Path, progress: Progress
) -> Bisection:
    """Without a recipe, the passes in `settings.force` make one. The reproducer goes into `folder`."""
    if not recipe and not expand(settings.force):
        raise HotpaveError("give the recipe of the binary that fails, or --force with the passes to suspect")
    if settings.baseline and not settings.baseline.is_file():
        raise HotpaveError(f"--baseline names {settings.baseline}, which is not a file")
    check_folder(folder, "--save")
    commands = list(dict.fromkeys((*settings.train, *settings.check)))
    with open_session(
        settings.source(root), root, progress, recipe.keep if recipe else settings.keep
    ) as session:
        counts = narrow_to(session, recipe) if recipe else {}
        progress.step("Running the original twice")
        workloads = [session.runner.learn(command, session.originals, timed=False) for command in commands]
        if problem := _against_plain_clang(session, settings.baseline, workloads):
            return Bisection(blamed="clang", problem=problem)
        session.notes += (
            f"`{each.command}` prints nothing that stays the same, so only its exit status is compared."
            for each in workloads
            if not each.compared.verified
        )
        if recipe and recipe.road != "hotpave":
            return _without_changes(session, recipe, counts, workloads)
        search = (
            _resumed(session, recipe, counts, workloads) if recipe else _forced(session, settings, workloads)
        )
        return search.run(folder)


def _against_plain_clang(
    session: Session, baseline: Path | None, workloads: Sequence[Workload]
) -> str | None:
    session.progress.step("Comparing plain clang with your build")
    plain = build_by_llvm(session, "O3", {})
    if baseline:
        theirs = {**session.originals, next(iter(plain)): baseline.absolute()}
        workloads = [session.runner.learn(each.command, theirs, timed=False) for each in workloads]
    return verify.check_levels(session, plain, ["baseline"], workloads)


def _without_changes(
    session: Session, recipe: Recipe, counts: Mapping[str, str], workloads: Sequence[Workload]
) -> Bisection:
    """A build with no change of hotpave's won the race, so there is nothing to narrow."""
    problem = verify.check_levels(
        session, build_by_llvm(session, recipe.road, counts), ["baseline"], workloads
    )
    return Bisection(blamed="pgo" if problem else "nothing", problem=problem, notes=tuple(session.notes))


def _resumed(
    session: Session, recipe: Recipe, counts: Mapping[str, str], workloads: Sequence[Workload]
) -> "_Search":
    splits, programs, stale = {}, {}, list[str]()
    for name, base in bases_of(session, counts).items():
        own = recipe.programs.get(name, ProgramRecipe())
        own = own.model_copy(update={"pgo": pack_counts(counts[name])})
        splits[name], programs[name] = resume(session.programs[name], base, own, stale)
    if stale:
        session.notes.append(f"Changed since the recipe was made, and so not tested: {', '.join(stale)}.")
    return _Search(
        session, splits, recipe.model_copy(update={"programs": programs, "format": FORMAT}), workloads
    )


def _forced(session: Session, settings: Settings, workloads: Sequence[Workload]) -> "_Search":
    training = train(session, learn_workloads(session, dict.fromkeys(settings.train, False), timed=False))
    own, failure = OwnBuild(session, settings, training), None
    try:
        own.force()
    except (PassError, ToolError) as error:
        if not own.recipes:
            raise
        failure = error
    programs = own.programs(with_changes=True) if own.recipes else {}
    recipe = Recipe(
        source=session.source,
        environment=shaping(session.source, session.root),
        keep=settings.keep,
        programs=programs,
    )
    return _Search(session, own.study.splits, recipe, workloads, failure)


@dataclass
class _Search:
    session: Session
    splits: Mapping[str, Split]
    recipe: Recipe
    workloads: Sequence[Workload]
    failure: HotpaveError | None = None
    """What has gone wrong while the recipe was made."""

    def run(self, folder: Path) -> Bisection:
        programs = self.recipe.programs
        steps, problem = narrow(programs, self._problem)
        if self.failure and not problem:
            raise self.failure
        if untested := [each for each in verify.levels_in(programs) if each not in levels_of_this_machine()]:
            self.session.notes.append(f"This CPU cannot run the code for {', '.join(untested)}.")
        found = Bisection(
            blamed="hotpave" if steps else "pgo" if problem else "nothing",
            problem=problem,
            culprits=tuple(map(self._culprit, steps)),
            suspects=len(steps_of(programs)),
            reproducer=folder if problem else None,
            notes=tuple(self.session.notes),
        )
        if problem:
            self._save(folder, steps, found)
        return found

    def _build(self, recipes: Recipes) -> Binaries:
        binaries = {name: self.session.path(name, "suspect") for name in recipes}
        for name, recipe in recipes.items():
            build(self.splits[name], recipe, binaries[name], self.session.progress)
        return binaries

    def _problem(self, recipes: Recipes) -> str | None:
        self.session.progress.step(f"Trying {len(steps_of(recipes))} of the changes")
        return next(filter(None, map(self._problem_of_one_build, with_each_rival(recipes))), None)

    def _problem_of_one_build(self, recipes: Recipes) -> str | None:
        try:
            binaries = self._build(recipes)
        except (PassError, ToolError) as error:
            return f"the build fails: {error}"
        return verify.check_levels(self.session, binaries, verify.levels_in(recipes), self.workloads)

    def _culprit(self, step: Step) -> Culprit:
        (title,) = demangle([plain_name(step.function)])
        culprit = Culprit(program=step.program, function=title, name=step.name)
        if not isinstance(change := step.what, Change):
            return culprit
        place = places_of_sites(self.splits[step.program].units[step.function].open()).get(change.site)
        if place and Path(place.file).is_relative_to(self.session.root):
            place = Location(os.path.relpath(place.file, self.session.root), place.line)
        return culprit.model_copy(
            update={"site": change.site, "parameters": change.parameters, "location": place}
        )

    def _save(self, folder: Path, steps: Sequence[Step], found: Bisection) -> None:
        """`bad` has the culprits, and `good` all of them but the last."""
        mark_folder(folder)
        project = os.path.relpath(self.session.root.resolve(), folder.resolve())
        for label, kept in {"bad": steps, **({"good": steps[:-1]} if steps else {})}.items():
            programs = only(self.recipe.programs, kept)
            recipe = self.recipe.model_copy(update={"programs": programs, "folder": project})
            stored.save(folder / f"{label}.recipe.json", recipe)
            try:
                self._save_code(folder / label, programs, steps[-1] if steps else None)
            except (PassError, ToolError) as error:
                write_atomically(folder / label / "error.txt", f"{error}\n")
        write_atomically(folder / "README.txt", bisection_summary(found) + "\n")

    def _save_code(self, folder: Path, programs: Recipes, step: Step | None) -> None:
        if step and (unit := self.splits[step.program].units.get(step.function)):
            write_atomically(folder.parent / "base.ll", str(unit.open().module))
            (function,) = (each for each in programs[step.program].functions if each.name == step.function)
            final = optimize_variant(unit, max(reversed(function.variants), key=lambda v: len(v.changes)))
            write_atomically(folder / "function.ll", str(final.open().module))
        for name, binary in self._build(programs).items():
            write_atomically(folder / Path(name).name, binary.read_bytes(), executable=True)
