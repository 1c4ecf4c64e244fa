"""The binary that the user ships today, as one more contender."""

from pathlib import Path

from hotpave.capture import elf, libtool
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Binaries
from hotpave.pipeline.steps.session import Session
from hotpave.pipeline.steps.study import Training


def checked_baseline(session: Session, baseline: Path | None, training: Training) -> Binaries | None:
    """The baseline with the user's own libraries. It has to give the original's results on every workload."""
    if not baseline:
        return None
    first, *others = session.originals
    binaries = {first: libtool.real_file(baseline.absolute())}
    for name in others:
        places = map(libtool.real_file, (baseline.absolute().with_name(Path(name).name), session.root / name))
        if not (own := next((path for path in places if path.is_file() and elf.inspect(path)), None)):
            session.notes.append(
                f"{name} is neither next to the baseline nor built in your tree, so the original stood in for it."
            )
        binaries[name] = own or session.originals[name]
    for workload in training.workloads:
        # It may be a build without optimization.
        if problem := session.runner.run(workload, binaries, slowdown=5).problem:
            raise HotpaveError(
                f"the baseline {baseline} does not behave like a new build of the sources: on `{workload.command}` "
                f"it {problem}. Give the binary of these sources, and the build that made it with --build."
            )
    return binaries
