"""Finds loops that, together with the code around them, copy or fill a number of bytes that follows from a count.

The proof is by cases: the code is evaluated once for each small count, and a guard admits only those counts.
So it does not matter how the loop was unrolled, nor how what is left over gets moved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import NamedTuple

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import has_side_effects
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Linear, NoWrap
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Phi, Type, Value
from hotpave.passes.short_move.evaluation import Evaluator, Known, State, wrapped
from hotpave.passes.short_move.liveness import live_into
from hotpave.passes.short_move.transfers import as_transfer

_FEWEST_COUNTS = 3
_MOST_BLOCKS_AFTER = 10
# Counts below this may be ones that the loop was never meant to see, or that skip it.
_SMALL_COUNT = 9
_SCALINGS = ("lshr", "ashr", "udiv", "sdiv", "and", "zext", "sext", "trunc", "add", "shl")


class Count(NamedTuple):
    """What a move's count follows from: `value - origin` is the count times `unit`."""

    value: Value
    origin: Value | None
    unit: int


class Line(NamedTuple):
    """`base + count * slope`."""

    base: Linear
    slope: int
    bits: int

    def at(self, count: int) -> Linear:
        return wrapped(self.base + count * self.slope, self.bits)


@dataclass(frozen=True)
class Move:
    """Stands for all between the end of `start` and the top of `end`."""

    start: Block
    end: Block
    count: Count
    counts: range
    length: Line
    target: Line
    source: Line
    filler: Type | None
    rises: bool
    falls: bool
    results: dict[Instruction, Line]
    """The phis of `end`, and the values on the way that are used from there on."""
    assumptions: Sequence[NoWrap]

    @property
    def repeats_itself(self) -> bool:
        """Whether the target is known to overlap the source on the wrong side."""
        apart = (
            (self.target.base - self.source.base).number if self.target.slope == self.source.slope else None
        )
        return apart is not None and (self.rises if apart > 0 else self.falls) and 0 < abs(apart) < 16


def looks_like_move(loop: Loop) -> bool:
    """Whether the loop does nothing but store what it has loaded or was given, under counts."""
    effects = [each for each in loop.instructions if has_side_effects(each)]
    exiting = [block for block, _ in loop.exits]
    if (
        not loop.is_innermost
        or not effects
        or any(b.terminator.condition and b not in exiting for b in loop.blocks)
    ):
        return False
    return all(_only_moves(each, loop) for each in effects) and bool(Induction(loop).counted_exits())


def _only_moves(effect: Instruction, loop: Loop) -> bool:
    if isinstance(effect, Call):
        return effect.intrinsic in ("memcpy", "memmove")
    return effect.is_plain_access and (
        effect.operands[0] not in loop or effect.operands[0].opcode in ("load", "phi")
    )


def find_move(loop: Loop, limit: int) -> Move | None:
    """A move of at most `limit` bytes, for a loop with a preheader.

    It begins as early as it can, so that it takes in the test for no bytes.
    """
    cfg = loop.cfg
    (preheader,) = loop.entries
    starts = list(filter(None, (cfg.immediate_dominator.get(preheader), preheader)))
    # C code often mixes `int` and `unsigned` indices into one array.
    extends = any(each.opcode in ("sext", "zext") for each in loop.instructions)
    for non_negative, count in product((False, True)[: 1 + extends], _counts(loop)):
        for start in starts:
            known = all(cfg.is_available(each, start.terminator) for each in filter(None, count[:2]))
            if known and (
                move := _best_move(Evaluator(non_negative=non_negative), loop, start, count, limit)
            ):
                return move
    return None


def _counts(loop: Loop) -> Iterator[Count]:
    induction = Induction(loop)
    size = min((each.accessed_type.size for each in loop.instructions if each.opcode == "store"), default=1)
    for counted in induction.counted_exits():
        counter, bound = counted.operands
        phis = [term.value for term in induction.forms.modular(counter).terms if term.value in loop]
        if (
            len(phis) != 1
            or not isinstance(phi := phis[0], Phi)
            or bound in loop
            or not counted.counter.stride
        ):
            continue
        first, stride = phi.value_from(loop.entries[0]), counted.counter.stride
        low, high = (first, bound) if stride > 0 else (bound, first)
        units = [size if phi.type.is_pointer else 1, *([abs(stride)] if counted.predicate == "ne" else [])]
        for unit in dict.fromkeys(units):
            if low.integer is not None and high.integer is None and abs(low.integer) < _SMALL_COUNT:
                yield from (Count(root, None, unit) for root in _roots(high))
            elif _can_follow(high, low):
                yield Count(high, low, unit)
            elif _can_follow(low, high):
                yield Count(low, high, -unit)


def _can_follow(value: Value, origin: Value) -> bool:
    """Whether a value can be written as the origin plus a number. LLVM may compare in fewer bits than it counts."""
    return (
        value.integer is None and value.type.kind == origin.type.kind and value.type.bits <= origin.type.bits
    )


def _roots(value: Value) -> list[Value]:
    """The values that a bound is scaled from.

    In `for (n = len / 4; n; n--)`, it is `len` that also says what is left over.
    """
    roots = [value]
    while value.opcode in _SCALINGS and all(each.integer is not None for each in value.operands[1:]):
        if (value := value.operands[0]).type.is_integer and 8 <= value.type.bits <= 64:
            roots.insert(0, value)
    return roots[-4:]


def _best_move(evaluator: Evaluator, loop: Loop, start: Block, count: Count, limit: int) -> Move | None:
    visits: dict[Block, dict[int, State]] = {}
    origin = evaluator.outside(count.origin) if count.origin else Linear()
    for number in range(min(limit + _SMALL_COUNT, (1 << count.value.type.bits - 1) // abs(count.unit))):
        evaluator.restart({count.value: wrapped(origin + number * count.unit, count.value.type.bits)})
        states, passed = _follow(evaluator, loop, start, limit)
        if not passed and number >= _SMALL_COUNT:
            break
        for state in states:
            visits.setdefault(state.block, {})[number] = state
    moves = [
        _fit(loop.cfg, start, count, states) for states in visits.values() if len(states) >= _FEWEST_COUNTS
    ]
    return max(filter(None, moves), key=lambda move: len(move.counts), default=None)


def _follow(evaluator: Evaluator, loop: Loop, start: Block, limit: int) -> tuple[list[State], bool]:
    """The states in which the blocks outside the loop are first entered, and whether it was entered and left."""
    states: dict[Block, State] = {}
    entered = passed = False
    for steps, block in enumerate(evaluator.blocks_after(start)):
        if evaluator.bytes_written > limit or steps > 4 * limit or len(states) > _MOST_BLOCKS_AFTER:
            break
        entered = entered or block is loop.header
        if block not in loop and block not in states:
            states[block], passed = evaluator.state(block), entered
        if loop.cfg.dominates(block, start):
            break
    return list(states.values()), passed


def _fit(cfg: ControlFlow, start: Block, count: Count, states: dict[int, State]) -> Move | None:
    """Draws lines through the two largest counts, and takes as many counts below them as lie on those lines."""
    top = max(states)
    transfers = {number: as_transfer(state.writes) for number, state in states.items()}
    upper, lower, end = transfers[top], transfers.get(top - 1), states[top].block
    if not upper or not lower or upper.length <= lower.length:
        return None
    source_bits = upper.filler.bits if upper.filler else 64
    length = _line(top, Linear(constant=upper.length), Linear(constant=lower.length))
    target, source = (
        _line(top, upper.target, lower.target),
        _line(top, upper.source, lower.source, source_bits),
    )
    results = _result_lines([*end.phis, *live_into(cfg, end, states[top].values)], top, states)
    if not length or not target or not source or results is None:
        return None

    def agrees(number: int) -> bool:
        state, transfer = states.get(number), transfers.get(number)
        if not state or any(state.values.get(value) != line.at(number) for value, line in results.items()):
            return False
        if not transfer:
            return not state.writes and length.at(number).number == 0
        return transfer[:4] == (length.at(number).number, target.at(number), source.at(number), upper.filler)

    numbers = list(takewhile(agrees, range(top, -1, -1)))
    if len(numbers) < _FEWEST_COUNTS:
        return None
    seen = list(filter(None, (transfers[number] for number in numbers)))
    return Move(
        start=start,
        end=end,
        count=count,
        counts=range(numbers[-1], top + 1),
        length=length,
        target=target,
        source=source,
        filler=upper.filler,
        rises=any(each.rises for each in seen),
        falls=any(each.falls for each in seen),
        results=results,
        assumptions=[each for number in numbers for each in states[number].assumptions],
    )


def _result_lines(
    live: Sequence[Instruction], top: int, states: dict[int, State]
) -> dict[Instruction, Line] | None:
    lines = {}
    for value in live:
        line = _line(
            top, states[top].values.get(value), states[top - 1].values.get(value), min(value.type.bits, 64)
        )
        # A pointer must be derived from one pointer, so that LLVM still knows what it points into.
        if not line or (value.type.is_pointer and not line.base.base):
            return None
        lines[value] = line
    return lines


def _line(top: int, at_top: Known, below: Known, bits: int = 64) -> Line | None:
    if not isinstance(at_top, Linear) or not isinstance(below, Linear) or at_top.terms != below.terms:
        return None
    slope = wrapped(at_top - below, bits).constant
    return Line(at_top - top * slope, slope, bits)
