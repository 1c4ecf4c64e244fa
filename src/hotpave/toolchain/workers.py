"""The processes that run hotpave's own steps side by side. A pass that crashes or hangs takes only one of them down."""

import ctypes
import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any, Generic, TypeVar, cast

from loky import ProcessPoolExecutor

from hotpave.model.errors import HotpaveError, ToolError

Answer = TypeVar("Answer")

_LONGEST_JOB_SECONDS = 60
_SET_PARENT_DEATH_SIGNAL = 1


@dataclass(frozen=True)
class Outcome(Generic[Answer]):
    answer: Answer | None
    fault: str = ""
    seconds: float = 0.0


def cores() -> int:
    return len(os.sched_getaffinity(0))


class Workers:
    """On this machine's cores."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or cores()
        self.finished = 0
        """How many jobs they have done."""
        self._pool = self._start()

    def _start(self) -> Any:
        return ProcessPoolExecutor(self.count, initializer=_serve_parent, env={"OPENBLAS_NUM_THREADS": "1"})

    def _submit(self, job: Callable[[], Answer]) -> "Future[Outcome[Answer]]":
        """This may start processes. They inherit the mask, so Ctrl-C cannot reach them while they load."""
        # Starting this one would lift the mask.
        resource_tracker.ensure_running()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future: Future[Outcome[Answer]] = self._pool.submit(_attempt, job)
            return future
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def call(self, job: Callable[[], Answer]) -> Answer:
        """Waits for one job, and may be called from several threads."""
        outcome = self._submit(job).result()
        if outcome.fault:
            raise ToolError(outcome.fault)
        return cast(Answer, outcome.answer)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def run(
        self,
        jobs: Sequence[Callable[[], Answer]],
        deadline: float = float("inf"),
        patience: float | None = _LONGEST_JOB_SECONDS,
    ) -> list[Outcome[Answer] | None]:
        """Starts the jobs in order until the deadline; the rest give None. All are idle when this returns."""
        outcomes: list[Outcome[Answer] | None] = [None] * len(jobs)
        waiting, running = list(range(len(jobs))), dict[Future[Outcome[Answer]], int]()
        while running or (waiting and time.monotonic() < deadline):
            while waiting and len(running) < self.count and time.monotonic() < deadline:
                index = waiting.pop(0)
                running[self._submit(jobs[index])] = index
            done, _ = wait(running, patience, "FIRST_COMPLETED")
            if done and not any(isinstance(future.exception(), BrokenExecutor) for future in done):
                for future in done:
                    outcomes[running.pop(future)] = future.result()
                self.finished += len(done)
                continue
            self.close()
            self._pool = self._start()
            for index in running.values():
                if done and len(running) > 1:
                    outcomes[index] = self.run([jobs[index]], patience=patience)[0]
                else:
                    outcomes[index] = Outcome(None, "compiling it " + ("crashed" if done else "did not end"))
            running.clear()
        return outcomes


def _serve_parent() -> None:
    """Ctrl-C is for the tuner to handle, and a worker must not outlive a tuner that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _attempt(job: Callable[[], Answer]) -> Outcome[Answer]:
    began = time.monotonic()
    try:
        return Outcome(job(), seconds=time.monotonic() - began)
    except HotpaveError as error:
        return Outcome(None, str(error))
