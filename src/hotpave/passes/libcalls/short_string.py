"""Does the work of `strcmp`, `strlen`, `memchr` and their kin in place, where the strings are short.

    n = strlen(s);    =>    if (16 bytes from s lie in one page && one of them is 0) n = its place;
                            else n = strlen(s);

That saves the call, the spills around it, and the library's own choice among lengths.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from hotpave.analysis.cpu import protection_granule
from hotpave.analysis.ranges import runs_of
from hotpave.analysis.texts import constant_text, only_sign_is_used, only_tested_for_zero
from hotpave.ir import Call, Value
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.libcalls import short_strings
from hotpave.passes.libcalls.routines import Routine, RoutineSchema, routine_pass
from hotpave.passes.libcalls.shortcuts import Shortcut
from hotpave.rewrite.speculative_loads import speculation_obstacle

_WINDOWS = (16, 32)
_CALL_CYCLES = 6
_MOST_RUNS = 12


class _Schema(RoutineSchema):
    bytes: Literal[1, 16, 32] | None = None


def _routine(
    signature: str,
    write_path: Callable[..., Value],
    obstacle: Callable[[Call], str | None] = lambda _: None,
    sizes: Callable[[Call], Sequence[int]] = lambda _: _WINDOWS,
) -> Routine:
    def write(call: Call, change: Change) -> None:
        asked, offered = _Schema.of(change).bytes, sizes(call)
        size = min(asked if asked and asked in offered else offered[0], protection_granule(call.function))
        path = Shortcut(call)
        path.finish(write_path(path, size, *call.arguments))

    def choices(call: Call) -> list[Parameters]:
        return [{"bytes": size} for size in sizes(call)]

    return Routine(signature, _CALL_CYCLES, write, obstacle, choices)


def _set_obstacle(call: Call) -> str | None:
    members = constant_text(call.arguments[1])
    if members is None:
        return "its set of characters is no constant"
    return "its set of characters is too scattered" if len(runs_of(members)) > _MOST_RUNS else None


def _sign_obstacle(call: Call) -> str | None:
    return None if only_sign_is_used(call) else "more than the sign of its result may be used"


def _order_obstacle(call: Call) -> str | None:
    """Why a fast path cannot stand in for `strcmp`.

    On x86-64, `strcmp` returns the difference of two bytes, as the fast paths do. `memcmp` need not.
    """
    return None if call.function.module.is_x86 else _sign_obstacle(call)


def _equality_obstacle(call: Call) -> str | None:
    return None if only_tested_for_zero(call) else "it asks for an order, which depends on the locale"


def _comparison_sizes(call: Call) -> Sequence[int]:
    """The windows to try for a comparison. Most strings that are compared with a keyword are another word."""
    has_keyword = any(constant_text(each) is not None for each in call.arguments[:2])
    return (1, 16) if has_keyword else (*_WINDOWS, 1)


def _unless_constant_count(call: Call) -> Sequence[int]:
    return () if any(each.integer is not None for each in call.arguments[2:]) else _WINDOWS


PASS = routine_pass(
    "short-string",
    "compares, measures, searches and copies short strings without calling the C library",
    {
        "strlen": _routine("lp", short_strings.strlen),
        "strchr": _routine("ppi", short_strings.strchr),
        "memchr": _routine("ppil", short_strings.memchr),
        "strspn": _routine("lpp", short_strings.strspn, _set_obstacle),
        "strcspn": _routine("lpp", short_strings.strcspn, _set_obstacle),
        "strpbrk": _routine("ppp", short_strings.strpbrk, _set_obstacle),
        "strcpy": _routine("ppp", short_strings.strcpy),
        "stpcpy": _routine("ppp", short_strings.stpcpy),
        "strcmp": _routine("ipp", short_strings.strcmp, _order_obstacle, _comparison_sizes),
        "strncmp": _routine("ippl", short_strings.strcmp, _order_obstacle, _comparison_sizes),
        "memcmp": _routine("ippl", short_strings.memcmp, _sign_obstacle, _unless_constant_count),
        "bcmp": _routine("ippl", short_strings.memcmp, _sign_obstacle, _unless_constant_count),
        "strcasecmp": _routine("ipp", short_strings.strcasecmp, _equality_obstacle, _comparison_sizes),
        "strncasecmp": _routine("ippl", short_strings.strcasecmp, _equality_obstacle, _comparison_sizes),
    },
    speculation_obstacle,
    _Schema,
)
