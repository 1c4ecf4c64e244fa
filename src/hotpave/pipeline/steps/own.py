"""hotpave's own build: study the program, decide by timing or by force, lay out, link and verify."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from hotpave.build.base import make_bases
from hotpave.build.binary import LAYOUT, build, with_memory
from hotpave.build.counts import Counts, pack_counts
from hotpave.build.huge_pages import HUGE_PAGES
from hotpave.build.references import build_plain
from hotpave.build.split import split
from hotpave.model.errors import PassError, ToolError
from hotpave.model.layout import LayoutFigures
from hotpave.model.program import Binaries, Program
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.model.result import HugePageFigures
from hotpave.model.settings import Settings
from hotpave.model.timing import Interval
from hotpave.passes.table import PASSES
from hotpave.pipeline.steps import choose, hot, verify
from hotpave.pipeline.steps.allocator import first_recipes
from hotpave.pipeline.steps.describe import dump
from hotpave.pipeline.steps.huge_pages import force_huge_pages, race_huge_pages
from hotpave.pipeline.steps.layout import lay_out
from hotpave.pipeline.steps.responsible import keep_responsible_files
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.study import Study, Training, bases_of, cut_out, deepen
from hotpave.profile.table import DEEPER_PROBES
from hotpave.toolchain.steps import size_of
from hotpave.tune.force import expand
from hotpave.tune.subject import Decision
from hotpave.tune.trial import Slot
from hotpave.tune.tuner import least_budget

_HUGE_PAGE_SHARE = 0.2
_HUGE_PAGE_RUNS = 14
_LAYOUT_SHARE = 0.15
_LAYOUT_PROFILE_RUNS = 15
_LAYOUT_RACE_RUNS = 15
_MOST_LAYOUT_SHARE = 0.45


@dataclass
class OwnBuild:
    """Keeps what it has found if a step fails, for the report. `binaries` is set once they are verified."""

    session: Session
    settings: Settings
    training: Training
    study: Study = field(default_factory=Study)
    decisions: Mapping[Slot, Decision] = field(default_factory=dict)
    recipes: dict[str, ProgramRecipe] = field(default_factory=dict)
    layout: LayoutFigures | None = None
    huge_pages: HugePageFigures | None = None
    mimalloc_gain: Interval | None = None
    applied: Counter[str] = field(default_factory=Counter)
    binaries: Binaries | None = None
    interrupted: bool = False
    _layout_seconds: float = 0

    def force(self) -> None:
        self._with_files_that_survive(self._force)

    def _with_files_that_survive(self, step: Callable[[], None]) -> None:
        """If the step fails, and so does a build without any change of ours, it is tried again with fewer files."""
        session, workloads = self.session, self.training.workloads
        builds = (partial(build_plain, progress=session.progress), self._build_unchanged)
        while session.has_files:
            said = len(session.notes), len(session.bugs)
            try:
                return step()
            except (PassError, ToolError):
                if not any(keep_responsible_files(session, workloads, each) for each in builds):
                    raise
            del session.notes[said[0] :], session.bugs[said[1] :]
            self.study, self.recipes, self.decisions, self.layout = Study(), {}, {}, None
        return None

    def _build_unchanged(self, program: Program, output: Path) -> None:
        counts, progress = Counts.of(self.training.counts[program.name], program.store), self.session.progress
        bases = make_bases(program, self.session.keep, counts, progress)
        build(split(program, bases, []), ProgramRecipe(), output, progress)

    def _force(self) -> None:
        bases = bases_of(self.session, self.training.counts)
        session, workloads, names = self.session, self.training.trained_on, expand(self.settings.force)
        probes = {need for name in names if name in PASSES for need in PASSES[name].needs}
        self.study = deepen(session, cut_out(session, bases, workloads, hot.FOR_FORCING), workloads, probes)
        if session.bugs:
            raise PassError(session.bugs[0])
        recipes = first_recipes(session, self.settings.allocator)
        recipes = force_huge_pages(session, recipes) if HUGE_PAGES in names else recipes
        self._adopt(recipes, choose.by_force(session, self.study, names, self.settings.level))
        if LAYOUT in names:
            self._lay_out(forced=True, seconds=0)
        self._link_and_verify()

    def _study_for_tuning(self) -> None:
        """Variants could not be told from bugs if the program differed from the original even without them."""
        bases, began = bases_of(self.session, self.training.counts), time.monotonic()
        self.study = cut_out(self.session, bases, self.training.trained_on, hot.FOR_TUNING)
        # Layout generates the code of the busy files several times, much as the step above did for all.
        sizes = {(name, file): size_of(base) for name, own in bases.items() for file, base in own.items()}
        busy = sum(size for (name, file), size in sizes.items() if file in self.study.busy_files[name])
        self._layout_seconds = (time.monotonic() - began) * busy / max(sum(sizes.values()), 1)
        self._adopt({name: ProgramRecipe() for name in bases}, {})
        self._link_and_verify()
        self.binaries = None

    def tune(self) -> None:
        session, workloads, budget = self.session, self.training.trained_on, self.settings.budget
        self._with_files_that_survive(self._study_for_tuning)
        if not session.has_files:
            return
        run_seconds = sum(workload.wall_seconds for workload in workloads)
        overhead = self._layout_seconds + _LAYOUT_PROFILE_RUNS * run_seconds
        least = overhead + _LAYOUT_RACE_RUNS * run_seconds
        reserved = max(least, _LAYOUT_SHARE * budget) if least < _MOST_LAYOUT_SHARE * budget else 0
        self.study = deepen(session, self.study, workloads, DEEPER_PROBES if budget else ())
        with session.stopwatch.during("tuning"):
            deadline = time.monotonic() + budget
            recipes, decisions, self.interrupted = self._decide(budget - reserved)
            self._adopt(recipes, decisions)
            left = deadline - time.monotonic()
            if not self.interrupted and (reserved or left > least):
                self._try_layout(max(left, least) - overhead)
        self._link_and_verify()

    def _decide(self, budget: float) -> tuple[Mapping[str, ProgramRecipe], Mapping[Slot, Decision], bool]:
        """Memory comes first, since it changes what the functions wait for. Also says whether Ctrl-C ended it."""
        session, workloads, deadline = self.session, self.training.trained_on, time.monotonic() + budget
        recipes = first_recipes(session, self.settings.allocator)
        run_seconds = sum(each.wall_seconds for each in workloads)
        wanted = max(_HUGE_PAGE_SHARE * budget, _HUGE_PAGE_RUNS * run_seconds)
        seconds = min(wanted, (budget - least_budget(run_seconds)) / 2)
        try:
            recipes, self.huge_pages = race_huge_pages(session, recipes, self.training.workloads, seconds)
        except ToolError as error:
            session.bugs.append(f"huge pages were dropped: {error}")
        except KeyboardInterrupt:
            session.progress.note(choose.INTERRUPTED)
            return recipes, {}, True
        splits = {
            name: replace(each, program=with_memory(each.program, recipes[name]))
            for name, each in self.study.splits.items()
        }
        # On a busy machine the race can overrun its share, which must not leave the tuner with nothing.
        left = max(deadline - time.monotonic(), budget - max(seconds, 0))
        study = replace(self.study, splits=splits)
        return recipes, *choose.by_timing(session, study, workloads, self.settings, left)

    def programs(self, *, with_changes: bool) -> dict[str, ProgramRecipe]:
        """The recipes as they are saved."""
        return {
            name: (self.recipes[name] if with_changes else ProgramRecipe()).model_copy(
                update={"pgo": pack_counts(counts), "as_built": self.session.as_built.get(name, {})}
            )
            for name, counts in self.training.counts.items()
        }

    def _adopt(self, recipes: Mapping[str, ProgramRecipe], decisions: Mapping[Slot, Decision]) -> None:
        self.decisions = decisions
        functions: dict[str, list[FunctionRecipe]] = {name: [] for name in self.study.splits}
        for slot, each in self.study.hot.items():
            decision = decisions.get(slot, Decision())
            functions[each.program].append(
                FunctionRecipe(
                    name=each.unit.name,
                    file=each.unit.file,
                    fingerprint=each.unit.fingerprint,
                    variants=decision.variants,
                    shift=decision.shift,
                    calls=each.profile.calls,
                    edges=each.profile.edges,
                )
            )
            if self.settings.dump:
                dump(self.settings.dump, each, decision)
        self.recipes = {
            name: recipes[name].model_copy(update={"functions": tuple(own)})
            for name, own in functions.items()
        }

    def _try_layout(self, seconds: float) -> None:
        try:
            self._lay_out(forced=False, seconds=seconds)
        except (PassError, ToolError) as error:
            self.session.bugs.append(f"the layout was dropped: {error}")
        except KeyboardInterrupt:
            self.session.progress.note(choose.INTERRUPTED)
            self.interrupted = True

    def _lay_out(self, *, forced: bool, seconds: float) -> None:
        workloads = self.training.workloads
        laid_out = lay_out(self.session, self.study, self.recipes, workloads, forced=forced, seconds=seconds)
        self.recipes, self.layout = laid_out.recipes, laid_out.figures

    def _link_and_verify(self) -> None:
        session = self.session
        session.progress.step("Linking")
        binaries = {name: session.path(name, "hotpave") for name in session.programs}
        self.applied = Counter()
        for name, each in self.study.splits.items():
            self.applied += build(each, self.recipes[name], binaries[name], session.progress)
        problem = verify.fault_of(session, binaries, verify.levels_in(self.recipes), self.training.workloads)
        if problem:
            raise PassError(f"with {', '.join(self.applied) or 'no change'}, {problem}")
        self.binaries = binaries
