"""Finds the files that clang compiles into another program than the build did, so that they stay as built.

A program may rely on what its compiler happens to do, such as the order in which it evaluates arguments.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from hotpave.measure.runner import Workload
from hotpave.model.errors import UNSTEADY, ToolError, first_error
from hotpave.model.program import Program
from hotpave.pipeline.steps import verify
from hotpave.pipeline.steps.session import Session

Build = Callable[[Program, Path], object]
Suspect = tuple[str, str]
"""A program and one of its files."""


def keep_responsible_files(session: Session, workloads: Sequence[Workload], build: Build) -> bool:
    """Says whether there were any. Each takes about log2(files) links, and as many runs of the workloads."""

    @cache
    def problem(taken: tuple[Suspect, ...]) -> str | None:
        session.progress.step(f"Comparing {len(taken)} of clang's files with the build's own")
        binaries = {name: session.path(name, "suspect") for name in session.programs}
        try:
            for name, program in session.programs.items():
                others = {file: "on trial" for file in program.taken if (name, file) not in taken}
                build(program.keeping(others), binaries[name])
        except ToolError as error:
            return f"the program cannot be built: {first_error(str(error))}"
        return verify.fault_of(session, binaries, ["baseline"], workloads)

    def suspects() -> tuple[Suspect, ...]:
        return tuple((name, file) for name, program in session.programs.items() for file in program.taken)

    before = suspects()
    while (taken := suspects()) and (found := problem(taken)) and UNSTEADY not in found:
        if relinked := problem(()):
            for name, file in taken:
                session.keep_files(name, {file: f"even linked from the build's own objects, {relinked}"})
        else:
            count = bisect_left(range(len(taken)), True, lo=1, key=lambda n: problem(taken[:n]) is not None)
            name, file = taken[count - 1]
            session.keep_files(name, {file: f"with clang's code for it, {problem(taken[:count])}"})
    return suspects() != before
