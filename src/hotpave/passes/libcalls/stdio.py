"""Does the usual case of a stream or conversion function without calling the C library.

    c = getc(f)    =>    c = one thread && f has a byte in its buffer ? that byte : getc(f)

The fast paths are C, in runtime/. One change covers all the calls that share a file of them.
"""

from collections.abc import Sequence
from functools import partial

from hotpave.analysis.stdio_calls import CLASS_TABLES, CLASSES, FAST_PATHS, fast_path, fast_path_obstacle
from hotpave.ir import Call
from hotpave.passes.libcalls.library_calls import linked_runtime
from hotpave.passes.libcalls.routines import Family, Routine, routine_pass

_PART_SAVED = 0.6


def _write(file: str, calls: Sequence[Call]) -> None:
    function = calls[0].function
    with linked_runtime(function, file) as runtime:
        for call in calls:
            if path := fast_path(call):
                runtime.try_first(call, f"try_{path.name}", *call.arguments)
    if file == CLASSES:
        # Each returns an address that is fixed for the thread. LLVM moves such a call out of a loop only if
        # every iteration makes it, unless it is told that the call is harmless.
        for table in filter(None, map(function.module.find_function, CLASS_TABLES)):
            table.attributes.add("speculatable")


_FAMILIES = {path.file: Family(partial(_write, path.file)) for path in FAST_PATHS.values()}

PASS = routine_pass(
    "stdio",
    "does the usual case of getc, printf, strtod and their kin without calling the C library",
    {
        **{
            name: Routine(path.signature, _PART_SAVED * path.cycles, _FAMILIES[path.file], fast_path_obstacle)
            for name, path in FAST_PATHS.items()
        },
        **dict.fromkeys(CLASS_TABLES, Routine("p", 4, _FAMILIES[CLASSES])),
    },
)
