"""What a binary costs besides time."""

from collections.abc import Sequence

from hotpave.build.finishing import deliverable
from hotpave.measure.memory import peak_memory
from hotpave.measure.runner import Workload
from hotpave.model.program import Binaries
from hotpave.model.result import Footprint
from hotpave.pipeline.steps.session import Session


def footprint(
    session: Session, binaries: Binaries, workloads: Sequence[Workload]
) -> tuple[Footprint, str | None]:
    """It takes one run of each workload, and also says what went wrong in those."""
    with session.stopwatch.during("running"):
        runs = {each: peak_memory(session.runner, each, binaries) for each in workloads}
    size = sum(deliverable(session.programs[name], path).stat().st_size for name, path in binaries.items())
    problems = (f"{problem}, on `{each.command}`" for each, (_, problem) in runs.items() if problem)
    peak = max((peak for peak, _ in runs.values()), default=0)
    return Footprint(size=size, peak_memory=peak or None), next(problems, None)
