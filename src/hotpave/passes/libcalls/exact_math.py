"""Computes `fmod`, `lround`, `ldexp` and other exact functions of libm in place, for ordinary arguments.

    r = fmod(x, y);    =>    if (x and y fit 64 bits at one scale) r = one integer division;
                             else r = fmod(x, y);

The fast paths are in libcalls/c/math.c.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.cpu import features, is_x86_or_aarch64, vector_bytes
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.library import OTHER, is_replaced, letter, library_of
from hotpave.ir import Builder, Call, Function, Instruction
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding
from hotpave.passes.libcalls.library_calls import linked_runtime
from hotpave.passes.libcalls.routines import Routine, RoutineSchema, routine_pass

_REMAINDER_CYCLES = 40
_REMAINDERS = {"d": "fmod", "f": "fmodf"}


class _Schema(RoutineSchema):
    remainders: bool = False


def _obstacle(function: Function) -> str | None:
    return None if vector_bytes(function) else "the function may not use vector registers"


def _rounding_obstacle(call: Call) -> str | None:
    is_quiet = call.function.module.is_x86 and library_of(call.function) != OTHER
    return None if is_quiet else "the library's own may raise the inexact exception"


def _write(original: Instruction, fast_path: str) -> None:
    prefix = '"v"' if "avx" in features(original.function) else '""'
    # LLVM may run an `frem` early, on poison, and the fast path branches on its operands.
    freeze = Builder(original).freeze
    arguments = original.arguments if isinstance(original, Call) else list(map(freeze, original.operands))
    with linked_runtime(original.function, "math.c", {"VEX": prefix}) as runtime:
        runtime.try_first(original, fast_path, *arguments)


def _routine(
    signature: str, cycles: int, fast_path: str, obstacle: Callable[[Call], str | None] = lambda _: None
) -> Routine:
    return Routine(signature, cycles, lambda call, _: _write(call, fast_path), obstacle)


_CALLS = routine_pass(
    "exact-math",
    "computes remainders, roundings and scalings without calling libm",
    {
        "fmod": _routine("ddd", _REMAINDER_CYCLES, "fast_fmod"),
        "fmodf": _routine("fff", _REMAINDER_CYCLES, "fast_fmodf"),
        **dict.fromkeys(("lround", "llround"), _routine("ld", 3, "fast_lround", _rounding_obstacle)),
        **dict.fromkeys(("lroundf", "llroundf"), _routine("lf", 3, "fast_lroundf", _rounding_obstacle)),
        **dict.fromkeys(("lrint", "llrint"), _routine("ld", 5, "fast_lrint")),
        **dict.fromkeys(("lrintf", "llrintf"), _routine("lf", 5, "fast_lrintf")),
        **dict.fromkeys(("ldexp", "scalbn"), _routine("ddi", 8, "fast_ldexp")),
        "frexp": _routine("ddp", 3, "fast_frexp"),
    },
    _obstacle,
)


def _remainders(function: Function) -> list[Instruction]:
    """Where errno does not matter, LLVM writes `fmod` as an instruction, and calls the library later."""
    if not is_x86_or_aarch64(function) or _obstacle(function):
        return []
    kinds = [kind for kind, name in _REMAINDERS.items() if not is_replaced(function, name)]
    return [each for each in function.instructions if each.opcode == "frem" and letter(each.type) in kinds]


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    yield from _CALLS.find(function, profile)
    if remainders := _remainders(function):
        frequencies = Frequencies(ControlFlow(function))
        saving = _REMAINDER_CYCLES * sum(frequencies.count(each.block) for each in remainders)
        # Those instructions have no sites, so the change borrows one.
        nearby = (*remainders[0].block, *function.instructions)
        if site := next((each.site for each in nearby if each.site and not isinstance(each, Call)), None):
            yield Finding(site, {"remainders": True}, saving, doubt=None if saving else "it never ran")


def apply(function: Function, changes: Sequence[Change]) -> int:
    remainders = _remainders(function) if any(_Schema.of(each).remainders for each in changes) else []
    for each in remainders:
        _write(each, f"fast_{_REMAINDERS[letter(each.type)]}")
    return len(remainders) + _CALLS.apply(function, changes)


PASS = replace(_CALLS, find=find, apply=apply, schema=_Schema)
