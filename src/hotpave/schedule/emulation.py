"""Runs workloads on Hexagon programs under qemu, and holds each program to what LLVM's build did."""

import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from hotpave.capture.shell import Conditions, Finished, Shell, tail
from hotpave.capture.trees import remove
from hotpave.measure.command import fill, keeping_inputs
from hotpave.measure.evidence import shows_results
from hotpave.measure.expected import STDOUT, Expected
from hotpave.model.errors import HotpaveError, PassError
from hotpave.model.files import write_atomically
from hotpave.schedule.targets.hexagon import tools as hexagon
from hotpave.schedule.targets.hexagon.cycles import Executable, Execution
from hotpave.schedule.targets.hexagon.qemu_trace import Trace

LONGEST_SECONDS = 600
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


class Emulation:
    """Every program runs at the same path, so that it sees the same arguments and addresses."""

    def __init__(self, commands: Sequence[str], reference: Path, folder: Path, shell: Shell) -> None:
        self._commands, self._reference, self._folder, self._shell = commands, reference, folder, shell
        self._run, self._traces, self._script = folder / "run", folder / "traces", folder / "bin"
        self._stderr = folder / "stderr"
        write_atomically(
            self._script, hexagon.tracing_script(folder / "program", self._traces), executable=True
        )
        self._expected: list[tuple[Finished, Expected]] = []
        remove(self._traces)
        for number, command in enumerate(commands):
            with keeping_inputs(command, Path.cwd()):
                finished = self._execute(command, reference, LONGEST_SECONDS)
            self._refuse_failure(command, finished)
            self._expected.append((finished, Expected(self._run.rename(folder / f"expected-{number}"))))
        self.by_llvm = Execution(Executable(reference), Trace.collect(self._traces))

    @property
    def has_output(self) -> bool:
        return any(
            shows_results(expected, finished.status, command, [self._reference])
            for command, (finished, expected) in zip(self._commands, self._expected, strict=True)
        )

    def execute(self, program: Path) -> Execution:
        """Raises PassError if the program does not do what LLVM's build did."""
        remove(self._traces)
        differing = []
        for number, (command, (before, expected)) in enumerate(
            zip(self._commands, self._expected, strict=True)
        ):
            finished = self._execute(command, program, 30 + 10 * before.wall)
            if finished.stopped or finished.status != before.status:
                ending = "hangs" if finished.stopped else f"ends with status {finished.status}"
                raise PassError(f"once it is scheduled, the workload `{command}` {ending}")
            if expected.difference(self._run):
                remove(self._folder / f"differing-{number}")
                differing.append((command, expected, self._run.rename(self._folder / f"differing-{number}")))
        execution = Execution(Executable(program), Trace.collect(self._traces))
        for command, expected, outputs in differing:
            # LLVM's build may not repeat itself there either.
            self._execute(command, self._reference, LONGEST_SECONDS)
            expected.absorb(self._run)
            if place := expected.difference(outputs):
                raise PassError(f"once it is scheduled, the workload `{command}` differs in {place}")
        return execution

    def _execute(self, command: str, program: Path, seconds: float) -> Finished:
        remove(self._run)
        (self._run / "out").mkdir(parents=True)
        self._traces.mkdir(exist_ok=True)
        shutil.copy(program, self._folder / "program")
        filled = fill(command, {"bin": self._script, "out": self._run / "out"})
        limits = Conditions(timeout=seconds, output_limit=1 << 30)
        return self._shell.run(filled, Path.cwd(), os.environ, self._run / STDOUT, self._stderr, limits)

    def _refuse_failure(self, command: str, finished: Finished) -> None:
        crash = next((each for each in CRASHES if finished.status in (-each, 128 + each)), None)
        if finished.stopped == "timeout":
            problem = f"has not ended after {LONGEST_SECONDS} s; tracing is slow, so give it a small input"
        elif finished.stopped:
            problem = "prints more than 1 GB"
        elif crash and (finished.status < 0 or str(signal.strsignal(crash)) in tail(self._stderr)):
            problem = f"crashes: {signal.strsignal(crash)}"
        elif len(list(self._traces.iterdir())) <= len(self._expected):
            problem = "never starts the program; write {bin} where it should"
        else:
            return
        raise HotpaveError(f"with LLVM's build, the workload `{command}` {problem}{tail(self._stderr)}")
