"""Finds the files that no workload ran. They stay as the build made them, which costs no time and no risk."""

from hotpave.build.base import source_name
from hotpave.build.counts import functions_that_ran
from hotpave.model.program import Program

COLD = "no workload ran it"


def without_cold_files(program: Program, counts: str) -> Program:
    """A file that the build did not optimize is compiled all the same, since other inputs may run it."""
    functions = functions_that_ran(counts)
    with_statics = {file for file, _ in functions}
    # The link takes the first copy of an inline function, be it ours or the build's.
    unplaced = {name for file, name in functions if not file}
    unbuilt, cold = set(unplaced), {}
    for file in program.files:
        own = file.survey.functions.keys() if file.survey else set[str]()
        ran = source_name(file) in with_statics or not (
            unplaced.isdisjoint(own) and unbuilt.isdisjoint(file.defines)
        )
        unplaced.difference_update(own)
        unbuilt.difference_update(file.defines)
        # Other files can use the constants of one that has no code.
        if own and not ran and file.is_optimized and not file.disputed:
            cold[file.name] = COLD
    return program.keeping(cold)
