"""Tuning on a Dask cluster. Workers compile; for each kind of CPU, one of them times.

A comparison is one task, so it stays on one worker. If that worker is lost, another of its kind starts it again.
"""

import atexit
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from hotpave import toolchain
from hotpave.build.trial import TrialLinker
from hotpave.capture.trees import remove
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.model.recipe import LEVELS, Level
from hotpave.profile.counter_file import CounterFile
from hotpave.toolchain.workers import Workers
from hotpave.tune.parcel import Parcel, unpack
from hotpave.tune.track import LocalTrack
from hotpave.tune.trial import Cuts, Effort, Measured, Slot, Track
from hotpave.versions.levels import levels_of_this_machine

Answer = TypeVar("Answer")
Shipped = Mapping[str, tuple[bytes, Path, int]]
"""For each program: its trial binary, and the path and size of the sheets that it was built for."""

_PATIENCE_SECONDS = 10


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise HotpaveError("--cluster needs Dask: install hotpave with the extra [cluster]") from None
        try:
            self.client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HotpaveError(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            self._level_of: dict[str, Level] = self._survey()
        except BaseException:
            self.client.close()
            raise
        self._parcels: set[str] = set()
        self.levels = sorted(set(self._level_of.values()), key=LEVELS.index, reverse=True)

    def _survey(self) -> dict[str, Level]:
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            answers = self.client.run(_describe)
        except TimeoutError:
            raise HotpaveError("the cluster has no workers; start some with `dask worker`") from None
        except (ImportError, HotpaveError) as error:
            raise HotpaveError(f"every worker needs hotpave and its LLVM: {error}") from None
        own = _describe()[0]
        for address, (identity, _) in answers.items():
            if identity != own:
                raise HotpaveError(f"the worker {address} has {identity}, and this machine has {own}")
        return {address: level for address, (_, level) in answers.items()}

    def close(self) -> None:
        for key in self._parcels:
            self.client.run(_forget, key, on_error="ignore")
        self.client.close()

    def living(self, levels: Sequence[Level]) -> dict[str, int]:
        """The workers of these kinds, with their numbers of threads."""
        threads = {a: n for a, n in self.client.nthreads().items() if self._level_of.get(a) in levels}
        if not threads:
            raise HotpaveError(f"the cluster has lost all its workers of the level {' or '.join(levels)}")
        return threads

    def workers(self, levels: Sequence[Level]) -> Workers:
        return _ClusterWorkers(self, levels)

    def track(self, level: Level, parcel: Parcel, linkers: Mapping[str, TrialLinker]) -> Track:
        self._parcels.add(parcel.key)
        return _RemoteTrack(self, level, parcel, linkers)


class _ClusterWorkers(Workers):
    def __init__(self, cluster: Cluster, levels: Sequence[Level]) -> None:
        self._cluster, self._levels = cluster, levels
        super().__init__(sum(cluster.living(levels).values()))

    def _start(self) -> Any:
        own = list(self._cluster.living(self._levels))
        return self._cluster.client.get_executor(workers=own, pure=False)

    def close(self) -> None:
        self._pool.shutdown(wait=False)


class _RemoteTrack:
    def __init__(
        self, cluster: Cluster, level: Level, parcel: Parcel, linkers: Mapping[str, TrialLinker]
    ) -> None:
        self._cluster, self._level, self._parcel, self._linkers = cluster, level, parcel, linkers
        self._host: str | None = None

    def calibrate(self, shares: Mapping[Slot, float]) -> Cuts:
        return self._call(partial(LocalTrack.calibrate, shares=shares))

    def measure(self, cuts: Cuts, arms: Mapping[Slot, int], effort: Effort) -> dict[Slot, Measured]:
        return self._call(partial(LocalTrack.measure, cuts=cuts, arms=arms, effort=effort))

    def _call(self, work: Callable[[LocalTrack], Answer]) -> Answer:
        from distributed import KilledWorker

        shipped = {
            n: (each.output.read_bytes(), each.counters.path, each.counters.size)
            for n, each in self._linkers.items()
        }
        while True:
            living = self._cluster.living([self._level])
            parcel = None if self._host in living else self._parcel
            self._host = next(iter(living)) if parcel else self._host
            task = partial(_on_worker, self._parcel.key, parcel, shipped, work)
            future = self._cluster.client.submit(
                task, workers=[self._host], pure=False, key=f"time-{os.urandom(8).hex()}"
            )
            while self._host in self._cluster.living([self._level]):
                try:
                    answer: Answer = future.result(timeout=1)
                except TimeoutError:
                    continue
                except (KilledWorker, CancelledError):
                    break
                return answer
            future.cancel()
            self._host = None


_tracks: dict[str, tuple[Path, LocalTrack]] = {}
"""On a worker: the projects that it has unpacked."""


def _describe() -> tuple[str, Level]:
    """A worker can be told to stand in for a narrower CPU than its own."""
    toolchain.find()
    levels = levels_of_this_machine()
    level = next((each for each in levels if each == os.environ.get("HOTPAVE_WORKER_LEVEL")), levels[-1])
    return f"hotpave {version('hotpave')} on {os.uname().machine}", level


def _on_worker(
    key: str, parcel: Parcel | None, shipped: Shipped, work: Callable[[LocalTrack], Answer]
) -> Answer:
    if parcel:
        scratch = Path(tempfile.mkdtemp(prefix="hotpave-worker-"))
        atexit.register(remove, scratch)
        try:
            runner, workloads = unpack(parcel, scratch)
        except HotpaveError as error:
            raise HotpaveError(f"on a worker, which gets only the project's folder, {error}") from None
        binaries = {name: scratch / f"trial-{index}" for index, name in enumerate(shipped)}
        sheets = {
            name: CounterFile(binaries[name].with_suffix(".sheets"), shipped[name][2]) for name in shipped
        }
        _tracks[key] = scratch, LocalTrack(binaries, sheets, runner, workloads)
    _, track = _tracks[key]
    for name, (binary, former, _) in shipped.items():
        write_atomically(track.binaries[name], track.sheets[name].adopt(binary, former), executable=True)
    return work(track)


def _forget(key: str) -> None:
    if unpacked := _tracks.pop(key, None):
        scratch, track = unpacked
        track.runner.workspace.close()
        remove(scratch)
