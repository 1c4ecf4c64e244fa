"""hotpave's own build: study the program, decide by timing or by force, lay out, link and verify."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hotpave.build.binary import LAYOUT, build, with_memory
from hotpave.build.huge_pages import HUGE_PAGES
from hotpave.model.errors import PassError, ToolError
from hotpave.model.layout import LayoutFigures
from hotpave.model.program import Binaries
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.model.result import HugePageFigures
from hotpave.model.settings import Settings
from hotpave.model.timing import Interval
from hotpave.passes.table import PASSES
from hotpave.pipeline import choose, hot, verify
from hotpave.pipeline.allocator import first_recipes
from hotpave.pipeline.describe import dump
from hotpave.pipeline.huge_pages import force_huge_pages, race_huge_pages
from hotpave.pipeline.layout import lay_out
from hotpave.pipeline.session import Session
from hotpave.pipeline.study import Study, Training, cut_out, deepen
from hotpave.profile.table import DEEPER_PROBES
from hotpave.tune.force import expand
from hotpave.tune.subject import Decision
from hotpave.tune.trial import Slot
from hotpave.tune.tuner import least_budget

_HUGE_PAGE_SHARE = 0.2
_HUGE_PAGE_RUNS = 14
_LAYOUT_SHARE = 0.15
_LAYOUT_PROFILE_RUNS = 15
_LAYOUT_RACE_RUNS = 15


@dataclass
class OwnBuild:
    """Keeps what it has found if a step fails, for the report. `binaries` is set once they are verified."""

    session: Session
    settings: Settings
    training: Training
    study: Study = field(default_factory=lambda: Study({}, {}, {}))
    decisions: Mapping[Slot, Decision] = field(default_factory=dict)
    recipes: dict[str, ProgramRecipe] = field(default_factory=dict)
    layout: LayoutFigures | None = None
    huge_pages: HugePageFigures | None = None
    mimalloc_gain: Interval | None = None
    applied: Counter[str] = field(default_factory=Counter)
    binaries: Binaries | None = None

    def force(self, bases: Mapping[str, bytes]) -> None:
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

    def tune(self, bases: Mapping[str, bytes]) -> None:
        session, workloads, budget = self.session, self.training.trained_on, self.settings.budget
        began = time.monotonic()
        self.study = cut_out(session, bases, workloads, hot.FOR_TUNING)
        # Layout generates the whole program's code several times, much as the step above did.
        run_seconds = sum(workload.wall_seconds for workload in workloads)
        overhead = time.monotonic() - began + _LAYOUT_PROFILE_RUNS * run_seconds
        least = overhead + _LAYOUT_RACE_RUNS * run_seconds
        reserved = max(least, _LAYOUT_SHARE * budget) if least < 2 * _LAYOUT_SHARE * budget else 0
        self.study = deepen(session, self.study, workloads, DEEPER_PROBES if budget else ())
        with session.stopwatch.during("tuning"):
            deadline = time.monotonic() + budget
            recipes, decisions, interrupted = self._decide(budget - reserved)
            self._adopt(recipes, decisions)
            left = deadline - time.monotonic()
            if not interrupted and (reserved or left > least):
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
            name: replace(split, program=with_memory(split.program, recipes[name]))
            for name, split in self.study.splits.items()
        }
        # On a busy machine the race can overrun its share, which must not leave the tuner with nothing.
        left = max(deadline - time.monotonic(), budget - max(seconds, 0))
        study = replace(self.study, splits=splits)
        return recipes, *choose.by_timing(session, study, workloads, self.settings, left)

    def _adopt(self, recipes: Mapping[str, ProgramRecipe], decisions: Mapping[Slot, Decision]) -> None:
        self.decisions = decisions
        functions: dict[str, list[FunctionRecipe]] = {name: [] for name in self.study.splits}
        for slot, each in self.study.hot.items():
            decision = decisions.get(slot, Decision())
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

    def _lay_out(self, *, forced: bool, seconds: float) -> None:
        workloads = self.training.workloads
        laid_out = lay_out(
            self.session, self.study.splits, self.recipes, workloads, forced=forced, seconds=seconds
        )
        self.recipes, self.layout = laid_out.recipes, laid_out.figures

    def _link_and_verify(self) -> None:
        session = self.session
        session.progress.step("Linking")
        binaries = {name: session.path(name, "hotpave") for name in session.programs}
        for name, split in self.study.splits.items():
            self.applied += build(split, self.recipes[name], binaries[name])
        with session.stopwatch.during("running"):
            problem = verify.check_levels(
                session, binaries, verify.levels_in(self.recipes), self.training.workloads
            )
        if problem:
            raise PassError(f"with {', '.join(self.applied) or 'no change'}, {problem}")
        self.binaries = binaries
