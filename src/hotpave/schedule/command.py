"""The steps of `hotpave schedule`: compile, profile, schedule, keep the better of each function, verify."""

import contextlib
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hotpave.capture.shell import Shell
from hotpave.model.errors import HotpaveError, PassError, ToolError
from hotpave.model.files import write_atomically
from hotpave.model.progress import Progress
from hotpave.pipeline.steps.outputs import check_writable
from hotpave.pipeline.steps.overwriting import REPORT, SCHEDULED, check_output
from hotpave.schedule.emulation import Emulation
from hotpave.schedule.model import (
    Comparison,
    Cycles,
    Request,
    ScheduledFunction,
    ScheduleResult,
    Transformation,
)
from hotpave.schedule.report import page
from hotpave.schedule.scheduler import Options
from hotpave.schedule.targets.hexagon import tools as hexagon
from hotpave.schedule.targets.hexagon.counts import EdgeProfile
from hotpave.schedule.targets.hexagon.cycles import Execution
from hotpave.schedule.targets.hexagon.program import Program, Scheduled
from hotpave.schedule.targets.hexagon.reader import UnschedulableError

# Instructions that may be scheduled on trial. They are shared out among regions by the profile.
TRIALS = 60_000
MOST_TRIALS_WITHOUT_PROFILE = 8_000  # for one function
HOT_SHARE = 0.02  # of the cycles, for a function whose packets are shown
SWITCHED_EFFORT = 0.1  # of the real schedule's
SWITCHED = (
    Transformation.PREDICATION,
    Transformation.RENAMING,
    Transformation.SPECULATION,
    Transformation.PIPELINING,
)


def schedule(request: Request, progress: Progress | None = None) -> ScheduleResult:
    _refuse_bad(request)
    with tempfile.TemporaryDirectory(prefix="hotpave-") as scratch, contextlib.closing(Shell()) as shell:
        result = _Job(request, Path(scratch), shell, progress or Progress()).run()
    if result.report:
        write_atomically(result.report, page(result))
    return result


def _refuse_bad(request: Request) -> None:
    if missing := [source for source in request.sources if not source.is_file()]:
        raise HotpaveError(f"{missing[0]} is not a file")
    if strange := [source for source in request.sources if source.suffix not in (".c", ".i", ".ll", ".bc")]:
        raise HotpaveError(f"{strange[0]} is neither C (.c, .i) nor LLVM IR (.ll, .bc)")
    check_writable(request.output)
    check_output(request.output, SCHEDULED, request.sources, [*request.train, *request.check, request.cflags])
    check_output(request.output.with_name(f"{request.output.name}.report.html"), REPORT, ())
    if request.train or request.check:
        hexagon.find_qemu()


class _Job:
    def __init__(self, request: Request, scratch: Path, shell: Shell, progress: Progress) -> None:
        self.request, self.scratch, self.shell, self.progress = request, scratch, shell, progress
        self.flags = hexagon.Flags.parse(request.cflags)
        self.options = Options(frozenset(Transformation) - request.without)
        progress.step("Compiling")
        self.program = Program(hexagon.compile_sources(request.sources, self.flags, scratch), self.flags)
        self.reasons: dict[int, str] = {}
        self.seconds = 0.0
        self.profile: EdgeProfile | None = None
        self._linked: dict[bytes, Path] = {}

    def run(self) -> ScheduleResult:
        request = self.request
        assembly = self.program.llvm_assembly()
        training = self._emulation("train", request.train, assembly)
        checking = self._emulation("check", request.check, assembly)
        kept: dict[int, Scheduled] = {}
        trained = training.by_llvm if training else None
        if request.scheduler == "selective":
            kept, assembly, trained = self._select(training)
        checked = self._execute(checking, assembly) if checking else None
        functions = self._describe(kept, training.by_llvm if training else None, trained)
        switched_off = self._switch_off(functions)
        self._write(assembly)
        return ScheduleResult(
            output=request.output,
            report=request.output.with_name(f"{request.output.name}.report.html") if functions else None,
            scheduler=request.scheduler,
            trained=_compare(training, trained),
            checked=_compare(checking, checked),
            verified=any(each.has_output for each in (training, checking) if each),
            functions=tuple(functions),
            switched_off=switched_off,
            scheduling_seconds=self.seconds,
        )

    def _emulation(self, name: str, commands: tuple[str, ...], assembly: bytes) -> Emulation | None:
        if not commands:
            return None
        reference = self._link(assembly)
        self.progress.step(f"Running LLVM's build under qemu (--{name})")
        return Emulation(commands, reference, self.scratch / name, self.shell)

    def _execute(self, emulation: Emulation, assembly: bytes) -> Execution:
        if self.request.scheduler == "llvm":
            return emulation.by_llvm
        self.progress.step("Checking under qemu")
        return emulation.execute(self._link(assembly))

    def _link(self, assembly: bytes) -> Path:
        if not self._linked and not self.flags.freestanding:
            self.progress.step("Linking (the first time, zig builds the C library, which takes a minute)")
        if assembly not in self._linked:
            path = self.scratch / f"program-{len(self._linked)}"
            hexagon.link(hexagon.assemble(assembly), self.flags, path)
            self._linked[assembly] = path
        return self._linked[assembly]

    def _select(self, training: Emulation | None) -> tuple[dict[int, Scheduled], bytes, Execution | None]:
        """Our schedules where they are better, the program with them, and its training runs."""
        program, force = self.program, self.request.force
        if training is None:
            trials = min(MOST_TRIALS_WITHOUT_PROFILE, TRIALS / max(1, len(program.names)))
            ours = self._schedule_all(list(range(len(program.names))), trials)
            kept = {n: each for n, each in ours.items() if force or program.seems_faster(n, each)}
            return kept, self._assembly(kept), None
        self.progress.step("Profiling under qemu")
        self.profile = EdgeProfile(training.execute(self._link(program.labelled_assembly())))
        theirs = self._cycles(training.by_llvm)
        wanted = [number for number, cycles in theirs.items() if force or cycles]
        self.reasons = dict.fromkeys(theirs.keys() - wanted, "it never ran")
        ours = self._schedule_all(wanted, TRIALS / max(1, 2 * sum(theirs.values())))
        assembly = self._assembly(ours)
        execution = self._execute(training, assembly)
        cycles = self._cycles(execution)
        kept = {number: each for number, each in ours.items() if force or cycles[number] < theirs[number]}
        if kept != ours:
            assembly = self._assembly(kept)
            execution = self._execute(training, assembly)
        return kept, assembly, execution

    def _cycles(self, execution: Execution) -> dict[int, int]:
        by_name = execution.by_function()
        return {number: by_name.get(name, Cycles()).total for number, name in enumerate(self.program.names)}

    def _schedule_all(self, numbers: list[int], effort: float) -> dict[int, Scheduled]:
        self.progress.step("Scheduling")
        self.options = replace(self.options, effort=effort * self.request.effort)
        start, ours = time.process_time(), {}
        for number in numbers:
            try:
                ours[number] = self.program.schedule(number, self.profile, self.options)
            except UnschedulableError as reason:
                self.reasons[number] = str(reason)
        self.seconds = time.process_time() - start
        return ours

    def _assembly(self, schedules: Mapping[int, Scheduled]) -> bytes:
        try:
            assembly = self.program.assembly(schedules)
            hexagon.assemble(assembly)
        except ToolError as error:
            hexagon.assemble(self.program.llvm_assembly())  # the fault may lie in the user's inline assembly
            raise PassError(f"LLVM refuses the scheduled code: {error}") from None
        return assembly

    def _describe(
        self, kept: Mapping[int, Scheduled], before: Execution | None, after: Execution | None
    ) -> list[ScheduledFunction]:
        if self.request.scheduler == "llvm":
            return []
        theirs, ours = (execution.by_function() if execution else {} for execution in (before, after))
        least = HOT_SHARE * sum(theirs[name].total for name in self.program.names if name in theirs)
        functions = []
        for number, name in enumerate(self.program.names):
            cycles = (
                Comparison(llvm=theirs[name], result=ours.get(name, Cycles())) if name in theirs else None
            )
            hot = cycles is not None and cycles.llvm.total >= least
            function = ScheduledFunction(
                name=name,
                kept="selective" if number in kept else "llvm",
                reason=self.reasons.get(number, ""),
                cycles=cycles,
                llvm_packets=tuple(before.listing(name) if before and hot else ()),
                result_packets=tuple(after.listing(name) if after and hot else ()),
            )
            functions.append(function)
        return sorted(functions, key=lambda each: -each.cycles.llvm.total if each.cycles else 0)

    def _switch_off(self, functions: list[ScheduledFunction]) -> dict[Transformation, float]:
        """Schedules the hot regions again without each transformation. Both sides get the same effort."""
        hot = [
            self.program.names.index(each.name) for each in functions if each.llvm_packets and not each.reason
        ]
        if not hot:
            return {}
        self.progress.step("Switching off each transformation, for the report")

        cycles = sum(each.cycles.llvm.total for each in functions if each.cycles)
        effort, everything = SWITCHED_EFFORT * self.options.effort, self.options.allowed

        def estimate(allowed: frozenset[Transformation]) -> float:
            options = Options(allowed, effort, least_executed=2 * HOT_SHARE * cycles)
            return sum(self.program.schedule(number, self.profile, options).estimate for number in hot)

        with contextlib.suppress(UnschedulableError):  # another schedule may be too long
            with_all = estimate(everything)
            return {each: estimate(everything - {each}) / with_all for each in SWITCHED if each in everything}
        return {}

    def _write(self, assembly: bytes) -> None:
        output = self.request.output
        if output.suffix in (".s", ".o"):
            write_atomically(output, assembly if output.suffix == ".s" else hexagon.assemble(assembly))
        else:
            write_atomically(output, self._link(assembly).read_bytes(), executable=True)


def _compare(emulation: Emulation | None, execution: Execution | None) -> Comparison | None:
    if emulation is None or execution is None:
        return None
    return Comparison(llvm=emulation.by_llvm.total(), result=execution.total())
