"""Finds the files that the workloads did not need. They stay as the build made them, at no cost and no risk."""

from collections import Counter

from hotpave.build.base import source_name
from hotpave.build.counts import functions_that_ran
from hotpave.model.program import Program

_NEGLIGIBLE = 0.001
"""The part of a large program's counts that all the files which hardly ran may have together."""


def without_cold_files(program: Program, counts: str) -> Program:
    """A file that the build did not optimize is compiled all the same, since other inputs may run it."""
    work = _work_by_file(program, counts)
    allowed = _NEGLIGIBLE * work.total() if program.is_large else 0
    # Other files can use the constants of one that has no code.
    files = (
        f for f in program.files if f.survey and f.survey.functions and f.is_optimized and not f.disputed
    )
    cold = {}
    for file in sorted(files, key=lambda file: work[file.name]):
        if (allowed := allowed - work[file.name]) >= 0:
            cold[file.name] = "the workloads hardly ran it" if work[file.name] else "no workload ran it"
    return program.keeping(cold)


def _work_by_file(program: Program, counts: str) -> Counter[str]:
    """The link takes the first copy of an inline function, be it ours or the build's, so both get its counts."""
    ours: dict[str, str] = {}
    built: dict[str, str] = {}
    for file in reversed(program.files):
        ours |= dict.fromkeys(file.survey.defines if file.survey else (), file.name)
        built |= dict.fromkeys(file.defines, file.name)
    by_source = {source_name(file): file.name for file in program.files}
    work = Counter[str]()
    for (source, name), count in functions_that_ran(counts).items():
        owners = {by_source.get(source)} if source else {ours.get(name), built.get(name)}
        work.update(dict.fromkeys(filter(None, owners), count))
    return work
