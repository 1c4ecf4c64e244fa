"""Computes `fmod`, `lround`, `ldexp` and other exact functions of libm in place, for ordinary arguments.

    r = fmod(x, y);    =>    if (x and y fit 64 bits at one scale) r = one integer division;
                             else r = fmod(x, y);

The fast paths are in runtime/math.c.
"""

from hotpave.analysis.cpu import features, vector_bytes
from hotpave.ir import Call
from hotpave.model.recipe import Change
from hotpave.passes.routines import Routine, routine_pass
from hotpave.rewrite.library_calls import linked_runtime


def _routine(signature: str, cycles: int, fast_path: str) -> Routine:
    def write(call: Call, change: Change) -> None:
        prefix = '"v"' if "avx" in features(call.function) else '""'
        with linked_runtime(call.function, "math.c", {"VEX": prefix}) as runtime:
            runtime.try_first(call, fast_path, *call.arguments)

    return Routine(signature, cycles, write, _obstacle)


def _obstacle(call: Call) -> str | None:
    return None if vector_bytes(call.function) else "the function may not use vector registers"


PASS = routine_pass(
    "exact-math",
    "computes remainders, roundings and scalings without calling libm",
    {
        "fmod": _routine("ddd", 40, "fast_fmod"),
        "fmodf": _routine("fff", 30, "fast_fmodf"),
        **dict.fromkeys(("lround", "llround"), _routine("ld", 6, "fast_lround")),
        **dict.fromkeys(("lroundf", "llroundf"), _routine("lf", 6, "fast_lroundf")),
        **dict.fromkeys(("lrint", "llrint"), _routine("ld", 5, "fast_lrint")),
        **dict.fromkeys(("lrintf", "llrintf"), _routine("lf", 5, "fast_lrintf")),
        **dict.fromkeys(("ldexp", "scalbn"), _routine("ddi", 10, "fast_ldexp")),
        "frexp": _routine("ddp", 5, "fast_frexp"),
    },
)
