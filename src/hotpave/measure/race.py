"""Times several candidates side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from hotpave.measure.runner import Runner, Workload
from hotpave.measure.statistics import CLOCK_TICK, TAIL, paired_ratio
from hotpave.model.program import Binaries
from hotpave.model.timing import Interval


@dataclass(frozen=True)
class Race:
    seconds: dict[str, list[list[float]]]
    """For each contender that finished, and each workload, one time a round."""
    problems: dict[str, str]
    """Why the others dropped out."""
    tail: float = TAIL
    """The risk on each side of its intervals. Whoever looks at several has to share TAIL among them."""

    def speedup(self, name: str, over: str, workload_index: int | None = None) -> Interval:
        """On one workload, or the geometric mean over all."""
        return paired_ratio(self._rounds(over, workload_index), self._rounds(name, workload_index), self.tail)

    def _rounds(self, name: str, workload_index: int | None) -> list[float]:
        if workload_index is not None:
            return self.seconds[name][workload_index]
        rounds = zip(*self.seconds[name], strict=True)
        return [geometric_mean(max(time, CLOCK_TICK) for time in times) for times in rounds]


def race(
    runner: Runner, contenders: Mapping[str, Binaries], workloads: Sequence[Workload], rounds: int
) -> Race:
    """Each round starts with the next contender, so that no place in the order favours one."""
    result = Race({name: [[] for _ in workloads] for name in contenders}, {})
    for round_number in range(rounds):
        for index, workload in enumerate(workloads):
            names = list(result.seconds)
            start = round_number % max(len(names), 1)
            for name in names[start:] + names[:start]:
                run = runner.run(workload, contenders[name])
                if run.problem:
                    result.problems[name] = f"{run.problem}, on `{workload.command}`"
                    del result.seconds[name]
                else:
                    result.seconds[name][index].append(run.seconds)
    return result
