"""Writes the end of a pointer range as its beginning plus a size, which can then be watched and specialized.

A C++ range-for runs from one pointer to another and never computes how many elements lie between them. LLVM
folds the sum back wherever the size stays unknown.
"""

from hotpave.analysis.induction import Induction
from hotpave.analysis.invariants import name_of
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Builder, Function, Instruction, Value


def expose_distances(function: Function) -> None:
    loops = Loops(function)
    ranges: dict[tuple[Value, Value], list[Loop]] = {}
    for loop in loops:
        for exit_ in Induction(loop).counted_exits():
            terms = (exit_.bound.start - exit_.counter.start).terms
            ends = {factor: term.value for term, factor in terms.items() if term.value.type.is_pointer}
            if len(terms) == 2 and set(ends) == {1, -1} and all(map(name_of, ends.values())):
                ranges.setdefault((ends[-1], ends[1]), []).append(loop)
    for (begin, end), walks in ranges.items():
        if not (place := _after_both(loops, begin, end)):
            continue
        tests = [user for user in end.users if isinstance(user, Instruction) and user.opcode == "icmp"]
        builder, word = Builder(place), function.context.i64
        same_end = builder.offset(begin, builder.sub(builder.resize(end, word), builder.resize(begin, word)))
        for test in tests:
            # Elsewhere `begin` need not be defined.
            related = begin in test.operands or any(test in loop for loop in walks)
            if related and test.block in loops.cfg.order and loops.cfg.is_available(same_end, test):
                test.replace_operand(end, same_end)


def _after_both(loops: Loops, first: Value, second: Value) -> Instruction | None:
    defined = [each for each in (first, second) if isinstance(each, Instruction)]
    if any(each.is_terminator for each in defined):
        return None
    places = [each.block.start if each.opcode == "phi" else each.next for each in defined]
    for place in places or [loops.cfg.function.entry.start]:
        if all(loops.cfg.is_available(each, place) for each in defined):
            return place
    return None
