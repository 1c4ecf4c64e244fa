"""Calls of `qsort` whose comparator is known."""

from collections.abc import Mapping

from hotpave.analysis.aliasing import is_constant, may_share_object, objects
from hotpave.analysis.effects import may_read
from hotpave.analysis.library import letters, library_name
from hotpave.analysis.linear import linear
from hotpave.ir import Argument, Call, Function, Instruction, Value, Variable
from hotpave.ir.attributes import ARGUMENT_MEMORY, READS, WRITES
from hotpave.model.profile import FunctionProfile

_STEP_HEAT = 25
"""The library's instructions around one call of the comparator."""
_LARGEST_MOVED = 32
"""The size of the largest element that the sort moves.

Larger elements stay in their places while the comparator is asked. libcalls/c/sort.c has the same limit.
"""
_FEWEST_REORDERED = 6
"""The fewest elements for which merges differ. With fewer elements, every kind of merge asks in the same sequence."""
_SMALL_FRAME = 128


def comparator_of(call: Call) -> Function | None:
    given = call.arguments[3] if call.callee_name == "qsort" and len(call.arguments) == 4 else None
    if not isinstance(given, Function) or given.calling_convention:
        return None
    return given if letters(given.value_type) == "ipp" else None


def sorts_in(function: Function) -> list[tuple[Call, Function]]:
    """The function's calls of `qsort`, each with its comparator, which the module defines."""
    calls = function.calls if function.module.find_function("qsort") else []
    return [(call, each) for call in calls if (each := comparator_of(call)) and not each.is_declaration]


def may_be_inlined(comparator: Function) -> bool:
    """Whether a comparator may be inlined.

    The sort has several copies of it, and is recursive: labels would clash, and its frame would pile up.
    """
    if comparator.is_interposable or "noinline" in comparator.attributes:
        return False
    if any(call.asm for call in comparator.calls) or any(each.address_is_taken for each in comparator.blocks):
        return False
    slots = [each for each in comparator.instructions if each.opcode == "alloca"]
    frame = sum(each.allocated_type.stride * (each.operands[0].integer or 1) for each in slots)
    return frame <= _SMALL_FRAME


def ignores_sequence(call: Call, comparator: Function) -> bool:
    """Whether nothing can tell in which sequence a sort asks its questions.

    A comparator could, by writing, or by reading a third element, which the sort may or may not have moved yet.
    """
    attributes = comparator.attributes
    effects = attributes.number("memory")
    if (READS | WRITES if effects is None else effects) & WRITES or "nounwind" not in attributes:
        return False
    if comparator.is_interposable:
        return False
    if (call.arguments[2].integer or 0) > _LARGEST_MOVED:
        return True
    reads = filter(may_read, comparator.instructions)
    return not comparator.is_declaration and not any(_may_see_third_element(call, each) for each in reads)


def _may_see_third_element(call: Call, read: Instruction) -> bool:
    if read.opcode == "load":
        return _may_be_third_element(call, read.address)
    if isinstance(read, Call) and _reads_through_arguments(read):
        return any(_may_be_third_element(call, each) for each in read.arguments if each.type.is_pointer)
    return True


def _reads_through_arguments(call: Call) -> bool:
    """String functions also read the locale, and `short-string` reads with assembly."""
    return bool(call.asm) or library_name(call).startswith("str") or not call.memory & ~ARGUMENT_MEMORY


def _may_be_third_element(call: Call, address: Value) -> bool:
    """What the two elements lead to, such as a string or a key in a table, is taken to lie outside the array."""
    elements, size = call.arguments[0], call.arguments[2].integer or 0
    form = linear(address)
    if isinstance(form.base, Argument) and len(form.terms) == 1:
        return not 0 <= form.constant < size
    if _follows_arguments(address) or is_constant(address):
        return False
    return not all(
        isinstance(each, Variable)
        and (0 < each.value_type.stride < _FEWEST_REORDERED * size or not may_share_object(each, elements))
        for each in objects(address)
    )


def _follows_arguments(value: Value) -> bool:
    seen, pending = {value}, [value]
    while pending:
        each = pending.pop()
        new = [one for one in each.operands if one not in seen] if isinstance(each, Instruction) else []
        seen.update(new)
        pending += new
    return any(isinstance(each, Argument) for each in seen)


def sorting_heat(function: Function, profiles: Mapping[str, FunctionProfile]) -> int:
    """The library's work in the sorts that it starts, which the comparators' counts reveal."""
    ran = profiles[function.name].blocks
    used = {each.name: each for call, each in sorts_in(function) if ran.get(call.block.name)}
    counts = (
        profiles[name].blocks.get(each.entry.name, 0) for name, each in used.items() if name in profiles
    )
    return _STEP_HEAT * sum(counts)
