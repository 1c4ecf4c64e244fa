"""hotpave's own build: study the program, decide by timing or by force, lay out, link and verify."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from hotpave.build.binary import LAYOUT, build
from hotpave.model.errors import PassError, ToolError
from hotpave.model.layout import LayoutFigures
from hotpave.model.program import Binaries
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.model.settings import Settings
from hotpave.passes.table import PASSES
from hotpave.pipeline import choose, hot, verify
from hotpave.pipeline.describe import dump
from hotpave.pipeline.layout import lay_out
from hotpave.pipeline.session import Session
from hotpave.pipeline.study import Study, Training, cut_out, deepen
from hotpave.profile.table import DEEPER_PROBES
from hotpave.tune.force import expand
from hotpave.tune.subject import Decision
from hotpave.tune.trial import Slot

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
    applied: Counter[str] = field(default_factory=Counter)
    binaries: Binaries | None = None

    def force(self, bases: Mapping[str, bytes]) -> None:
        session, workloads, names = self.session, self.training.trained_on, expand(self.settings.force)
        probes = {need for name in names if name in PASSES for need in PASSES[name].needs}
        self.study = deepen(session, cut_out(session, bases, workloads, hot.FOR_FORCING), workloads, probes)
        if session.bugs:
            raise PassError(session.bugs[0])
        self._adopt(choose.by_force(session, self.study, names, self.settings.level))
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
            decisions, interrupted = choose.by_timing(
                session, self.study, workloads, self.settings, budget - reserved
            )
            self._adopt(decisions)
            left = deadline - time.monotonic()
            if not interrupted and (reserved or left > least):
                self._try_layout(max(left, least) - overhead)
        self._link_and_verify()

    def _adopt(self, decisions: Mapping[Slot, Decision]) -> None:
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
        self.recipes = {name: ProgramRecipe(functions=tuple(own)) for name, own in functions.items()}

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
