"""Takes one program down hotpave's own road, and compares what comes out with its ordinary build by clang.

Profiles, passes, pipelines and links are the product's. Left out, to make a program cheap, are the recording of
the build, the supervision of workloads and the report.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

from fuzz import plans
from fuzz.captured import NAME, captured
from fuzz.ledger import WRONG
from fuzz.machines import INPUTS, PRELOADED_INPUT
from fuzz.programs import KERNELS
from hotpave.build.base import make_bases, preparer
from hotpave.build.binary import LAYOUT, build
from hotpave.build.counts import Counts
from hotpave.build.huge_pages import HUGE_PAGES
from hotpave.capture.interface import breach
from hotpave.model.errors import PassError, ToolError
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.passes.table import PASSES
from hotpave.pipeline.steps import hot
from hotpave.pipeline.steps.culprits import narrow, only
from hotpave.pipeline.steps.huge_pages import force_huge_pages
from hotpave.pipeline.steps.layout import lay_out
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.stopwatch import Stopwatch
from hotpave.pipeline.steps.study import cut_out, deepen
from hotpave.pipeline.steps.verify import levels_in
from hotpave.profile import pgo
from hotpave.versions.levels import capped

_CHANCES = {LAYOUT: 0.08, HUGE_PAGES: 0.12}


class Unusable(Exception):
    """The program is at fault, or LLVM is without any help from hotpave."""


@dataclass
class Failure(Exception):
    problem: str
    culprits: list = field(default_factory=list)
    recipe: ProgramRecipe | None = None


class Road:
    def __init__(self, case, machine, random):
        self.case, self.machine, self.random, self.applied = case, machine, random, Counter()
        self.folder, self.program = machine.folder, captured(case, machine, random)
        self.expected = {argument: self._expect(argument) for argument in INPUTS}
        self.workloads = [SimpleNamespace(command="1", held_out=False, original={}, wall_seconds=1)]
        capture = SimpleNamespace(programs=[self.program])
        self.session = Session(Source(), self.folder, self.folder, capture, Progress(), Stopwatch())
        self.session.runner = self

    def _expect(self, argument):
        output, status = self.machine.run(self.case, self.program.original, argument)
        if status or not output:
            raise Unusable(f"the ordinary build ends with status {status} on input {argument}")
        return output, status

    def count(self, workload, binaries, slowdown):
        """Stands in for the runner. Probes must not change what a program prints either."""
        if problem := self._difference(binaries[NAME], [workload.command]):
            self._require_agreement()
        return problem

    def _difference(self, binary, inputs=INPUTS):
        for argument in inputs:
            output, status = self.machine.run(self.case, binary, argument)
            if (output, status) != self.expected[argument]:
                return f"{f'ends with status {status}' if status else 'differs'} on input {argument}"
        return None

    def _require_agreement(self):
        # With optimization, glibc's headers have the program call other functions than a preloaded library knows.
        inputs = [each for each in INPUTS if not (self.case.preloads and each == PRELOADED_INPUT)]
        if wrong := self._difference(self.machine.build(self.case, "unoptimized", "-O0")[0], inputs):
            raise Unusable(f"clang -O0 {wrong}, against the ordinary build")

    def study(self, names, reach):
        bases = make_bases(self.program, (), self._counts(), Progress())
        study = cut_out(self.session, {NAME: bases}, self.workloads, reach)
        probes = {need for name in names if name in PASSES for need in PASSES[name].needs}
        self.studied = deepen(self.session, study, self.workloads, probes)
        if self.session.bugs:
            raise Failure(self.session.bugs[0])

    def _counts(self):
        """LLVM comes with the runtime of its profile for this machine only. The probes of hotpave need none."""
        if self.machine.is_emulated:
            return Counts()
        program, instrumented, prepare = (
            self.program,
            self.folder / "instrumented",
            preparer(self.program, ()),
        )
        objects = {file.name: [pgo.instrumented_object(program, prepare(file))] for file in program.files}
        pgo.link_instrumented(program, objects, instrumented)
        return Counts.of(
            pgo.collect(self, self.workloads, {NAME: instrumented}, self.folder)[NAME], self.folder
        )

    def check(self, plan, names, extras=()):
        """`extras` may have layout and huge pages."""
        functions = tuple(
            FunctionRecipe(
                name=each.unit.name,
                fingerprint=each.unit.fingerprint,
                variants=plan(each, self.random, names),
                calls=each.profile.calls,
                edges=each.profile.edges,
            )
            for each in self.studied.hot.values()
        )
        recipes = {NAME: ProgramRecipe(functions=functions)}
        if HUGE_PAGES in extras:
            recipes = force_huge_pages(self.session, recipes)
        problem = self._problem(recipes)
        if LAYOUT in extras and not problem:
            recipes = lay_out(
                self.session, self.studied, recipes, self.workloads, forced=True, seconds=0
            ).recipes
            problem = self._problem(recipes)
        if problem:
            self._blame(recipes, problem)

    def _problem(self, recipes):
        binary, copy = self.folder / "forced", self.folder / "capped"
        try:
            self.applied |= build(self.studied.splits[NAME], recipes[NAME], binary, Progress())
        except (PassError, ToolError) as error:
            return str(error)
        if self.case.is_library and (problem := breach(self.program, binary)):
            return WRONG + problem
        for level in levels_in(recipes):
            copy.write_bytes(capped(binary.read_bytes(), level))
            copy.chmod(0o755)
            if problem := self._difference(copy):
                return f"{WRONG}{problem} at the level {level}"
        return None

    def _blame(self, recipes, problem):
        self._require_agreement()
        culprits, narrowed = narrow(recipes, self._problem)
        raise Failure(narrowed or f"{problem}, but not every time", culprits, only(recipes, culprits)[NAME])


def try_case(case, source, machine, random, names):
    """How often each pass was applied, in the build that applied it most. Raises Failure or Unusable."""
    road = Road(case, machine, random)
    # Unoptimized drivers do far more work than their kernels.
    road.study(names, hot.FOR_FORCING if source in KERNELS else hot.Reach(8, 0.01))
    extras = [
        name
        for name, chance in _CHANCES.items()
        if names == [name] or (name in names and random.random() < chance)
    ]
    road.check(partial(plans.some, first=source.replace("_", "-")), names, extras)
    if random.random() < 0.25:
        road.check(plans.everything, names)
    return road.applied
