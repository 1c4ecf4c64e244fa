"""Learns the workloads, and where their time goes if not to the programs that are optimized."""

from collections.abc import Mapping
from pathlib import Path

from hotpave.measure.runner import Workload
from hotpave.measure.sampling import outside_shares
from hotpave.measure.score import Score
from hotpave.model.errors import HotpaveError
from hotpave.pipeline.steps.session import Session

NOTABLE_SHARE = 0.3


def learn_workloads(
    session: Session, commands: Mapping[str, bool], *, timed: bool, score: Score | None = None
) -> list[Workload]:
    """`commands` says of each workload whether it is held out."""
    session.progress.step("Running the original twice")
    workloads = [
        session.runner.learn(command, session.originals, held_out=held_out, timed=timed, score=score)
        for command, held_out in commands.items()
    ]
    if score and not any(each.score and each.score.pattern == score.pattern for each in workloads):
        raise HotpaveError("--score finds no figure above zero in the output of any workload")
    shares = [
        (workload, file, share)
        for workload in (workloads if timed else ())
        for file, share in outside_shares(session.runner, workload).items()
    ]
    session.notes += (_note(session, *each) for each in shares if each[-1] >= NOTABLE_SHARE)
    session.notes += (
        f"`{each.command}` is parallel but got few of the cores that it wanted, so its timings are noisy. "
        "Tune on a quiet machine, or with one thread."
        for each in workloads
        if each.crowded and timed
    )
    return workloads


def _note(session: Session, workload: Workload, file: Path, share: float) -> str:
    start = f"About {round(share, 1):.0%} of the original's time on `{workload.command}` goes to {file.name}"
    if session.capture.workspace.is_private(file):
        return f"{start}, which is not tuned unless --binary names it too."
    return f"{start}, which is not part of the build."
