"""Runs workloads: learns what the original does, then times candidates and holds them to it."""

import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from hotpave.capture.shell import Conditions, Finished, tail
from hotpave.capture.trees import remove
from hotpave.capture.warden import status_of
from hotpave.capture.workspace import Workspace
from hotpave.measure.command import fill
from hotpave.measure.expected import STDOUT, Expected
from hotpave.measure.score import Score, figures_in, printed, score_of, work_done
from hotpave.measure.threads import watching_threads
from hotpave.measure.workload import Run, Workload
from hotpave.model.errors import UNSTEADY, HotpaveError
from hotpave.model.program import Binaries

__all__ = ["Run", "Runner", "Workload"]

SHORTEST_SECONDS = 0.02
LONGEST_SECONDS = 120
IDLE_SHARE = 1 / 6
"""The part of that time after which a workload that does nothing counts as hung."""
LARGEST_OUTPUT = 16 << 30
PARALLEL_LOAD = 1.25
"""The number of cores that a workload keeps busy, above which it is parallel."""
VISIBLE_LOAD = 0.05
"""The same, below which its work is being done elsewhere."""
CROWDED_SHARE = 0.65
MOST_DOUBTS = 8
REPEATS = 2
"""How often a candidate has to fail again before it is blamed."""
SHORTEST_FIXED_SECONDS = 0.2
FIXED_TIME_SLACK = 1.2
NO_ENV: Mapping[str, str] = MappingProxyType({})
PADDING = {f"HOTPAVE_PADDING_{number}": "." * 100_000 for number in range(12)}
"""An environment that adds over a megabyte to the memory that a program sees itself use, as another binary may."""
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)


class Runner:
    """One workload runs at a time, with `{bin}` and `{out}` always at the same paths."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self.workspace = workspace
        scratch.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(prefix="runs-", dir=scratch.resolve()))
        self._run = self._folder / "run"
        self._stderr = self._folder / "stderr"
        # The scheduler has put this process on a core that it found free.
        self._core = (int(status_of(Path("/proc/self"))[36]),)

    def learn(
        self,
        command: str,
        original: Binaries,
        *,
        held_out: bool = False,
        timed: bool = True,
        score: Score | None = None,
    ) -> Workload:
        """`score` judges the workload if its output has it."""
        folder = Path(tempfile.mkdtemp(prefix="workload-", dir=self._folder))
        with watching_threads(self.workspace) as threads:
            first = self._run_original(command, original, cores=())
        changes_tree = self.workspace.restore()
        load = max(first.cpu / first.wall, threads.cores_wanted)
        parallel = load > PARALLEL_LOAD and first.cpu > SHORTEST_SECONDS
        by_wall_clock = parallel or max(first.cpu, SHORTEST_SECONDS) < VISIBLE_LOAD * first.wall
        if timed:
            self._refuse_short(command, first.wall if by_wall_clock else first.cpu, first.status)
        cores = () if by_wall_clock else self._core
        texts = [self._printed()]
        score = score_of(texts[0], score)
        self._take(score)
        expected = Expected(self._run.rename(folder / "first"))

        def again() -> Finished:
            finished = self._run_original(command, original, cores)
            texts.append(self._printed())
            self._take(score)
            return finished

        second = again()
        if cores and second.status == first.status and expected.difference(self._run):
            # The program may have asked how many cores it has. Only like runs show what is unstable.
            remove(folder / "first")
            expected = Expected(self._run.rename(folder / "first"))
            self.workspace.restore()
            second = again()
        self.workspace.restore()
        if second.status != first.status:
            raise HotpaveError(
                f"the workload `{command}` ends with status {first.status} at first and {second.status} when "
                f"it runs again. It has to be repeatable: let it write only to {{out}}.{tail(self._stderr)}"
            )
        expected.absorb(self._run)
        seconds = min(run.wall if by_wall_clock else run.cpu for run in (first, second))
        if timed:
            self._refuse_short(command, seconds, second.status)
        workload = Workload(
            script=command,
            held_out=held_out,
            original=_copies(original, folder),
            status=first.status,
            expected=expected,
            seconds=seconds,
            wall_seconds=max(first.wall, second.wall, first.cpu),
            cpu_seconds=min(first.cpu, second.cpu),
            parallel=parallel,
            by_wall_clock=by_wall_clock,
            changes_tree=changes_tree,
            crowded=parallel and max(run.cpu / run.wall for run in (first, second)) < CROWDED_SHARE * load,
        )
        shorter, longer = sorted((first.wall, second.wall))
        if timed and not score and shorter > SHORTEST_FIXED_SECONDS and longer < FIXED_TIME_SLACK * shorter:
            score = self._score_of_fixed_time(workload, texts[-2:], longer)
        if score and (cost := score.cost(texts[-1])):
            workload.score, workload.cost = score, cost
        return workload

    def _score_of_fixed_time(self, workload: Workload, texts: list[bytes], seconds: float) -> Score | None:
        """A workload runs for a fixed time if slowing it down makes it no longer, but makes a figure fall."""
        usual, slowed = [figures_in(text) for text in texts], []
        conditions = replace(self._conditions(workload, slowdown=2), disturbed_for=1.5 * seconds)
        for _ in range(2 if usual[0] != usual[1] else 0):
            finished = self._repeat(workload, workload.original, NO_ENV, conditions)
            if self._failure(workload, finished) or finished.wall > FIXED_TIME_SLACK * seconds:
                return None
            slowed.append(figures_in(self._printed()))
        return work_done(usual, slowed) if slowed else None

    def _printed(self) -> bytes:
        return printed(self._run / STDOUT, self._stderr)

    def _take(self, score: Score | None) -> float | None:
        return score.take(self._run / STDOUT, self._stderr) if score else None

    def run(
        self,
        workload: Workload,
        binaries: Binaries,
        *,
        env: Mapping[str, str] = NO_ENV,
        slowdown: float = 1,
        prepare: Callable[[], object] = lambda: None,
    ) -> Run:
        """A run that goes wrong is repeated, so `prepare` is called before each."""

        def attempt() -> Run:
            prepare()
            finished = self._repeat(workload, binaries, env, self._conditions(workload, slowdown))
            problem, cost = self._failure(workload, finished), self._take(workload.score)
            if not problem and (place := self._difference(workload)):
                problem = f"differs in {place}"
            if not workload.score:
                return Run(finished.wall if workload.by_wall_clock else finished.cpu, problem)
            if not cost:
                return Run(workload.seconds, problem or "differs in that it prints no score")
            return Run(workload.seconds * cost / workload.cost, problem)

        return self._judged(workload, attempt)

    def count(self, workload: Workload, binaries: Binaries, *, slowdown: float) -> str | None:
        """Runs an instrumented candidate for its counts, and says only whether it crashed or hung.

        It gets one core: threads that share counters across cores crawl, and lose each other's counts.
        """
        conditions = replace(self._conditions(workload, slowdown), cores=self._core)

        def attempt() -> Run:
            finished = self._repeat(workload, binaries, NO_ENV, conditions)
            # A program in a sandbox may be killed for writing its last file, when its counts are safe.
            crashed = self._crash(finished) and finished.status != -signal.SIGSYS
            return Run(
                finished.cpu, self._failure(workload, finished) if finished.stopped or crashed else None
            )

        return self._judged(workload, attempt).problem

    def _judged(self, workload: Workload, attempt: Callable[[], Run]) -> Run:
        """Finds whose fault a failure is, by letting the original and the candidate take turns.

        Only a failure of the original clears the candidate: a wrong program may also fail just now and then.
        """
        run = attempt()
        if not run.problem or run.problem in workload.proved:
            return run
        conditions, repeats = self._conditions(workload, slowdown=2), []
        for _ in range(1 if run.problem.startswith("hung") else REPEATS):
            own = self._failure(workload, self._repeat(workload, workload.original, NO_ENV, conditions))
            errors = tail(self._stderr)
            repeats.append(attempt())
            if own and repeats[-1].problem:
                raise HotpaveError(
                    f"the workload `{workload.command}` is not repeatable: it now fails with the original "
                    f"program too, which {own}{errors}"
                )
            if own:
                workload.lapses += 1
                return repeats[-1]
        if not all(each.problem for each in repeats):
            return replace(run, problem=f"{run.problem} {UNSTEADY}")
        workload.proved.add(run.problem)
        return run

    def rehearse(self, workload: Workload) -> None:
        """Runs the original only to be watched."""
        self._repeat(workload, workload.original, NO_ENV, self._conditions(workload, slowdown=1))

    def _conditions(self, workload: Workload, slowdown: float) -> Conditions:
        return Conditions(
            cores=() if workload.by_wall_clock else self._core,
            timeout=5 + 10 * slowdown * workload.wall_seconds,
            output_limit=2 * workload.expected.largest + (256 << 20),
        )

    def _execute(
        self, command: str, binaries: Binaries, env: Mapping[str, str], conditions: Conditions
    ) -> Finished:
        remove(self._run)
        (self._run / "out").mkdir(parents=True)
        self.workspace.place(binaries)
        filled = fill(command, {"bin": self.workspace.entry, "out": self._run / "out"})
        finished = self.workspace.run(filled, self._run / STDOUT, self._stderr, env, conditions)
        if self.workspace.replaced():
            raise HotpaveError(
                f"the workload `{command}` builds the program again, over the candidate. "
                "Let --build do all the building."
            )
        return finished

    def _repeat(
        self, workload: Workload, binaries: Binaries, env: Mapping[str, str], conditions: Conditions
    ) -> Finished:
        went_as_usual = False
        try:
            finished = self._execute(workload.script, binaries, env, conditions)
            went_as_usual = finished.status == workload.status
        finally:
            if workload.changes_tree or not went_as_usual:
                self.workspace.restore()
        return finished

    def _run_original(self, command: str, original: Binaries, cores: tuple[int, ...]) -> Finished:
        limit = _longest_seconds()
        conditions = Conditions(
            cores, timeout=limit, idle_limit=limit * IDLE_SHARE, output_limit=LARGEST_OUTPUT
        )
        finished = self._execute(command, original, NO_ENV, conditions)
        advice = f" (HOTPAVE_TIMEOUT={limit:g} sets the limit)"
        failure = {
            "timeout": f"hangs: it has not ended after {limit:g} s{advice}",
            "idle": f"hangs: it has waited for {conditions.idle_limit:.3g} s without doing any work{advice}",
            "output": f"prints more than {LARGEST_OUTPUT >> 30} GB",
            None: self._crash(finished),
        }[finished.stopped]
        errors = tail(self._stderr)
        if finished.status in (126, 127) and (
            "not found" in errors or "denied" in errors or ": error" in errors
        ):
            failure = "cannot be started"
        if failure:
            raise HotpaveError(f"with the original program, the workload `{command}` {failure}{errors}")
        return finished

    def _refuse_short(self, command: str, seconds: float, status: int) -> None:
        if seconds < SHORTEST_SECONDS:
            ending = f" and ends with status {status}" if status else ""
            raise HotpaveError(
                f"the workload `{command}` is too short to time: it takes {seconds * 1000:.0f} ms{ending}. "
                f"Give it half a second of work or more.{tail(self._stderr)}"
            )

    def _crash(self, finished: Finished) -> str | None:
        number = -finished.status
        # A shell turns a signal into a status that a program may return too, but then it says so.
        if finished.status - 128 in CRASHES and str(signal.strsignal(finished.status - 128)) in tail(
            self._stderr
        ):
            number = finished.status - 128
        # A workload may stop its own process group, along with its server.
        if number <= 0 or number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            return None
        return f"crashed: {signal.strsignal(number)}"

    def _failure(self, workload: Workload, finished: Finished) -> str | None:
        if finished.stopped == "output":
            return "hung: it kept printing"
        if finished.stopped:
            return f"hung: it was stopped after {finished.wall:.0f} s"
        if finished.status == workload.status:
            return None
        return self._crash(finished) or f"differs in its exit status, {finished.status} for {workload.status}"

    def _difference(self, workload: Workload) -> str | None:
        """Two runs of the original may print the same time by chance, so it gets to show that it need not."""
        place = workload.expected.difference(self._run)
        if not place:
            return None
        suspect = self._folder / "suspect"
        remove(suspect)
        self._run.rename(suspect)
        while place and place not in workload.doubted and len(workload.doubted) < MOST_DOUBTS:
            doubt = place
            for disturbed in (True, False) if workload.expected.numbers_differ(suspect) else (False,):
                seconds = 1 + 4 * workload.wall_seconds if disturbed else 0
                conditions = replace(self._conditions(workload, slowdown=2), disturbed_for=seconds)
                again = self._repeat(
                    workload, workload.original, PADDING if disturbed else NO_ENV, conditions
                )
                if not self._failure(workload, again):
                    self._take(workload.score)
                    (workload.expected.absorb_numbers if disturbed else workload.expected.absorb)(self._run)
                if not (place := workload.expected.difference(suspect)):
                    break
            if place == doubt:
                workload.doubted.add(doubt)
        return place


def _copies(binaries: Binaries, folder: Path) -> Binaries:
    copies = {name: folder / f"original-{number}" for number, name in enumerate(binaries)}
    for name, copy in copies.items():
        shutil.copyfile(binaries[name], copy)
    return copies


def _longest_seconds() -> float:
    try:
        return float(os.environ.get("HOTPAVE_TIMEOUT", LONGEST_SECONDS))
    except ValueError:
        raise HotpaveError("HOTPAVE_TIMEOUT has to be a number of seconds") from None
