"""Does the usual case of a stream or conversion function without calling the C library.

    c = getc(f)    =>    c = one thread && f has a byte in its buffer ? that byte : getc(f)

The fast paths are C, in libcalls/c/. One change covers all the calls that share a file of them.
"""

from collections.abc import Sequence
from functools import partial

from hotpave.analysis.stdio_calls import (
    CLASS_TABLES,
    CLASSES,
    FAST_PATHS,
    RELIED_ON,
    fast_path,
    fast_path_obstacle,
)
from hotpave.ir import Builder, Call, Value
from hotpave.passes.libcalls.library_calls import linked_runtime
from hotpave.passes.libcalls.routines import Routine, RoutineGroup, routine_pass

_PART_SAVED = 0.6


def _write(file: str, calls: Sequence[Call]) -> None:
    """The calls may include those of CLASS_TABLES, which have no fast path."""
    function = calls[0].function
    # C's macros look in the tables of <ctype.h> whichever library has the functions.
    interposed = {} if file == CLASSES else _test_interposition(calls, RELIED_ON.get(file, ()))
    with linked_runtime(function, file) as runtime:
        for call in calls:
            if path := fast_path(call):
                runtime.try_first(call, f"try_{path.name}", *call.arguments, unless=interposed.get(call))
    if file == CLASSES:
        # Each returns an address that is fixed for the thread. LLVM moves such a call out of a loop only if
        # every iteration makes it, unless it is told that the call is harmless.
        for table in filter(None, map(function.module.find_function, CLASS_TABLES)):
            table.attributes.add("speculatable")


def _test_interposition(calls: Sequence[Call], relied_on: Sequence[str]) -> dict[Call, Value]:
    """For each call, whether any of these functions turned out at start-up not to be the library's own."""
    defines = {"C_FUNCTIONS": ""}
    for name in sorted({*relied_on, *(call.callee_name for call in calls)}):
        key = "CXX_FUNCTIONS" if name.startswith("_Z") else "C_FUNCTIONS"
        defines[key] = f"{defines.get(key, '')}FUNCTION({name})"
    with linked_runtime(calls[0].function, "interposition.c", defines, any_cpu=True) as runtime:
        return {call: runtime.call(Builder(call), "is_interposed") for call in calls}


_FAMILIES = {path.file: RoutineGroup(partial(_write, path.file)) for path in FAST_PATHS.values()}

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
