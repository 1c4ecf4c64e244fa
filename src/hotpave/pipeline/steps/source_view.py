"""A hot function as the author of its source sees it."""

import re
from collections.abc import Mapping

from hotpave.analysis.heat import block_heat
from hotpave.analysis.loops import Loops
from hotpave.build.split import Split, Unit
from hotpave.ir import Function, Module
from hotpave.ir.debug import credit_callers, location
from hotpave.model.location import Location

_LIBRARY_HEADER = re.compile(
    r"^/usr/(local/)?(include|[\w-]+-linux-\w+)/|/include/c\+\+/|/lib/(clang|gcc)/|/sysroot/"
)


def at_users_lines(function: Function) -> Function:
    """Changes the function, so that code from a library's header stands at the line that calls it."""
    credit_callers(function, is_library)
    return function


def is_library(file: str) -> bool:
    return bool(_LIBRARY_HEADER.search(file))


def calling_line(split: Split, unit: Unit) -> Location | None:
    """For a library's function that was not inlined: the user's line in its file that leads to it most directly."""
    others = (each.bitcode for each in split.units.values() if each.file == unit.file)
    modules = [Module.parse(bitcode) for bitcode in (split.rests[unit.file].read_bytes(), *others)]
    reached = [unit.symbol]
    for symbol in reached:
        calls = [
            call for module in modules if (callee := module.find_function(symbol)) for call in callee.callers
        ]
        for call in sorted(calls, key=lambda call: -(call.function.entry_count or 0)):
            at_users_lines(call.function)
            if (place := location(call)) and not is_library(place.file):
                return place
            reached += [call.function.name] * (call.function.name not in reached)
    return None


def loop_shares(function: Function, counts: Mapping[str, int]) -> dict[int, float]:
    """For each site, the part of the function's work that its loop does, or outside loops its block."""
    heats = {block: counts.get(block.name, 0) * block_heat(block) for block in function.blocks}
    loops, total = Loops(function), sum(heats.values()) or 1
    around = {loop: sum(heats[block] for block in loop.blocks) for loop in loops}
    shares: dict[int, float] = {}
    for block in function.blocks:
        loop = loops.around(block)
        share = (around[loop] if loop else heats[block]) / total
        shares |= {instruction.site: share for instruction in block if instruction.site}
    return shares
