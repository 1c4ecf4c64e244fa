"""Takes one program down hotpave's own road, and compares what comes out with plain clang's binary.

Profiles, passes, pipelines and links are the product's. Left out, to make a program cheap, are the capture of
a build (its link line is recorded once), the supervision of workloads and the report.
"""

import re
import resource
import subprocess
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from fuzz import plans
from fuzz.programs import HARNESS, KERNELS
from hotpave.build.base import make_bases, preparer
from hotpave.build.binary import build
from hotpave.build.counts import Counts
from hotpave.build.references import build_plain
from hotpave.capture.capture import capture
from hotpave.capture.survey import survey
from hotpave.ir import Module
from hotpave.model.errors import PassError, ToolError
from hotpave.model.program import Source
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe
from hotpave.passes.table import PASSES
from hotpave.pipeline import hot
from hotpave.pipeline.culprits import narrow, only
from hotpave.pipeline.huge_pages import force_huge_pages
from hotpave.pipeline.layout import lay_out
from hotpave.pipeline.session import Session
from hotpave.pipeline.stopwatch import Stopwatch
from hotpave.pipeline.study import cut_out, deepen
from hotpave.pipeline.verify import levels_in
from hotpave.profile import pgo
from hotpave.toolchain import clang
from hotpave.toolchain.compile import as_file, generate_code
from hotpave.toolchain.link import link, with_arguments
from hotpave.versions.levels import capped
from support.projects import write_tree

NAME = "program"
INPUTS = ("1", "2", "3", "4")
_RUN_SECONDS = 1
_MOST_KERNELS = 2
_TO_BITCODE = ("-emit-llvm", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")


class Unusable(Exception):
    """The program is at fault, or LLVM is without any help from hotpave."""


@dataclass
class Failure(Exception):
    problem: str
    culprits: list = field(default_factory=list)
    recipe: ProgramRecipe | None = None


def run(binary, argument):
    with subprocess.Popen([binary, argument], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        # CPU time, unlike the clock, means the same on a busy machine.
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (_RUN_SECONDS, _RUN_SECONDS))
        return process.stdout.read(), process.wait()


def record_link(folder):
    """An empty program, whose link line and flags serve all others."""
    root = write_tree(folder / "empty", {"empty.c": "int main(void) { return 0; }\n"})
    captured = capture(Source(files=("empty.c",), cflags="-lm"), root, folder / "capture", Progress())
    captured.workspace.close()
    clang("-O2", "-w", "-fno-strict-aliasing", "-fexceptions", "-c", HARNESS, "-o", folder / "harness.o")
    (program,) = captured.programs
    return with_arguments(program, ["--threads=1"])


class Road:
    def __init__(self, case, empty, folder, random):
        self.folder, self.random, self.applied = folder, random, Counter()
        extra = [str(folder / "harness.o")] * case.harnessed + ["-lstdc++"] * (case.language == "c++")
        bitcode = as_file(self._compile(case), folder, ".bc")
        built = as_file(generate_code(bitcode.read_bytes(), *empty.codegen_flags, level=0), folder)
        file = replace(empty.files[0], bitcode=bitcode, built=built, survey=survey(bitcode))
        self.program = with_arguments(replace(empty, files=(file,), store=folder), extra)
        # Unoptimized drivers do far more work than their kernels.
        self.reach = hot.FOR_FORCING if case.source in KERNELS else hot.Reach(8, 0.01)
        self.expected = self._expect(case)
        self.workloads = [SimpleNamespace(command="1", held_out=False, original={}, wall_seconds=1)]
        self.session = Session(
            Source(), folder, folder, SimpleNamespace(programs=[self.program]), Progress(), Stopwatch()
        )
        self.session.runner = self

    def _compile(self, case):
        arguments = ("-O3", "-w", "-gline-tables-only", *case.flags, *_TO_BITCODE, f"-x{case.language}")
        module = Module.parse(clang(*arguments, "-c", "-", "-o-", stdin=case.text.encode()))
        if not case.harnessed:
            module.run_passes("internalize<preserve-gv=main>,globaldce")
            self._thin_out(module)
        return module.bitcode()

    def _thin_out(self, module):
        """Of many numbered kernels, a few stay for hotpave. The rest and their drivers compile in no time."""
        apart = [each for each in module.definitions if "noinline" in each.attributes]
        kernels = [each for each in apart if re.fullmatch(r"(?!run).*\d", each.name)]
        if len(kernels) > _MOST_KERNELS:
            chosen = self.random.sample(kernels, _MOST_KERNELS)
            for function in (each for each in apart if re.search(r"\d$", each.name) and each not in chosen):
                function.attributes.add("optnone")

    def _expect(self, case):
        """Unoptimized code is the cheapest to make, and shares the fewest bugs with what is tested."""
        plain = self.folder / "plain"
        link(self.program, {}, plain)
        expected = {}
        for argument in INPUTS:
            expected[argument] = output, status = run(plain, argument)
            if status or not output:
                raise Unusable(f"plain clang's binary ends with status {status} on input {argument}")
        return expected

    def count(self, workload, binaries, slowdown):
        """Stands in for the runner. Probes must not change what a program prints either."""
        return self._difference(binaries[NAME], [workload.command])

    def _difference(self, binary, inputs=INPUTS):
        for argument in inputs:
            output, status = run(binary, argument)
            if (output, status) != self.expected[argument]:
                return f"{f'ends with status {status}' if status else 'differs'} on input {argument}"
        return None

    def study(self, names):
        session, instrumented = self.session, self.folder / "instrumented"
        program, (file,) = self.program, self.program.files
        pgo.link_instrumented(
            program,
            {file.name: [pgo.instrumented_object(program, preparer(program, ())(file))]},
            instrumented,
        )
        counts = pgo.collect(self, self.workloads, {NAME: instrumented}, self.folder)
        bases = make_bases(program, (), Counts.of(counts[NAME], self.folder), Progress())
        study = cut_out(session, {NAME: bases}, self.workloads, self.reach)
        probes = {need for name in names for need in PASSES[name].needs}
        self.studied = deepen(session, study, self.workloads, probes)
        if session.bugs:
            raise Failure(session.bugs[0])

    def check(self, plan, names, *, layout=False, huge_pages=False):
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
        if huge_pages:
            recipes = force_huge_pages(self.session, recipes)
        problem = self._problem(recipes)
        if layout and not problem:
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
        for level in levels_in(recipes):
            copy.write_bytes(capped(binary.read_bytes(), level))
            copy.chmod(0o755)
            if problem := self._difference(copy):
                return f"{problem} at the level {level}"
        return None

    def _blame(self, recipes, problem):
        if wrong := self._difference(build_plain(self.program, self.folder / "O3", Progress())):
            raise Unusable(f"clang -O3 {wrong}, against -O0")
        culprits, narrowed = narrow(recipes, self._problem)
        raise Failure(narrowed or f"{problem}, but not every time", culprits, only(recipes, culprits)[NAME])


def try_case(case, empty, folder: Path, random, names):
    """How often each pass was applied, in the build that applied it most. Raises Failure or Unusable."""
    road = Road(case, empty, folder, random)
    road.study(names)
    some = partial(plans.some, first=case.source.replace("_", "-"))
    road.check(some, names, layout=random.random() < 0.08, huge_pages=random.random() < 0.12)
    if random.random() < 0.25:
        road.check(plans.everything, names)
    return road.applied
