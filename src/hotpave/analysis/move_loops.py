"""Finds loops that, together with the code around them, copy or fill a number of bytes that follows from a count.

The proof is by cases: the code is evaluated once for each small count, and a guard admits only those counts.
So it does not matter how the loop was unrolled, nor how what is left over gets moved.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from hotpave.analysis.bundles import is_lane_type
from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import has_side_effects
from hotpave.analysis.evaluation import Evaluator, NoWrap, Read, State, Write, wrapped
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import Linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Phi, Value

_FEWEST_COUNTS = 3
_MOST_BLOCKS_AFTER = 10
# Counts below this may be ones that the loop was never meant to see, or that skip it.
_SMALL_COUNT = 9
_SCALINGS = ("lshr", "ashr", "udiv", "sdiv", "and", "zext", "sext", "trunc", "add", "shl")


class Count(NamedTuple):
    """`value - origin` is the count times `unit`."""

    value: Value
    origin: Value | None
    unit: int


class Line(NamedTuple):
    """`base + count * slope`."""

    base: Linear
    slope: int


class Effect(NamedTuple):
    """What the code does for one count."""

    length: int
    target: Linear
    source: Linear
    """An address, or the value that fills."""
    filler: Value | None
    """Something of that value's type."""
    rises: bool
    """Whether a store precedes a load from a higher offset, so that a target above the source matters."""
    falls: bool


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
    filler: Value | None
    rises: bool
    falls: bool
    results: dict[Value, Line]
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
    """Whether it does nothing but store what it has loaded or was given, under counts."""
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
    for count in _counts(loop):
        for start in starts:
            known = all(cfg.is_available(each, start.terminator) for each in filter(None, count[:2]))
            if known and (move := _best_move(loop, start, count, limit)):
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
    """Whether it can be written as the origin plus a number. LLVM may compare in fewer bits than it counts."""
    return (
        value.integer is None and value.type.kind == origin.type.kind and value.type.bits <= origin.type.bits
    )


def _roots(value: Value) -> list[Value]:
    """In `for (n = len / 4; n; n--)`, it is `len` that also says what is left over."""
    roots = [value]
    while value.opcode in _SCALINGS and all(each.integer is not None for each in value.operands[1:]):
        if (value := value.operands[0]).type.is_integer and 8 <= value.type.bits <= 64:
            roots.insert(0, value)
    return roots[-4:]


def _best_move(loop: Loop, start: Block, count: Count, limit: int) -> Move | None:
    visits: dict[Block, dict[int, State]] = {}
    evaluator = Evaluator()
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
    """Takes the largest counts, and as many below them as go on in the same lines."""
    top = max(states)
    end = states[top].block
    live = [*end.phis, *_live_into(cfg, end, states[top])]
    effects, rows = {}, {}
    for number in takewhile(states.__contains__, range(top, -1, -1)):
        state = states[number]
        effect = effects[number] = _effect(state.writes)
        results = [state.values.get(value) for value in live]
        if effect:
            rows[number] = [Linear(constant=effect.length), effect.target, effect.source, *results]
        elif not state.writes:
            # An empty move may be anywhere.
            rows[number] = [Linear(), ..., ..., *results]
    if not (first := effects[top]) or not effects.get(top - 1):
        return None
    widths = [
        64,
        64,
        first.filler.type.bits if first.filler else 64,
        *(min(value.type.bits, 64) for value in live),
    ]
    lines = [_line(top, *pair) for pair in zip(rows[top], rows[top - 1], widths, strict=True)]
    sound = list(filter(None, lines))
    if len(sound) < len(lines) or sound[0].slope <= 0:
        return None

    def agrees(number: int) -> bool:
        effect = effects.get(number)
        if number not in rows or (effect and _kind(effect) != _kind(first)):
            return False
        cells = zip(rows[number], sound, widths, strict=True)
        return all(
            seen is ... or seen == wrapped(line.base + number * line.slope, bits)
            for seen, line, bits in cells
        )

    numbers = list(takewhile(agrees, range(top, -1, -1)))
    results_of = dict(zip(live, sound[3:], strict=True))
    if len(numbers) < _FEWEST_COUNTS or not all(_can_compute(*each) for each in results_of.items()):
        return None
    seen = list(filter(None, (effects[number] for number in numbers)))
    return Move(
        start, end, count, range(numbers[-1], top + 1), sound[0], sound[1], sound[2], first.filler,
        any(each.rises for each in seen), any(each.falls for each in seen), results_of,
        [assumption for number in numbers for assumption in states[number].assumptions],
    )  # fmt: skip


def _kind(effect: Effect) -> object:
    return effect.filler and effect.filler.type


def _line(top: int, at_top: object, below: object, bits: int) -> Line | None:
    if not isinstance(at_top, Linear) or not isinstance(below, Linear) or at_top.terms != below.terms:
        return None
    slope = wrapped(at_top - below, bits).constant
    return Line(at_top - top * slope, slope)


def _can_compute(value: Value, line: Line) -> bool:
    """A pointer must be derived from one pointer, so that LLVM still knows what it points into."""
    return not value.type.is_pointer or line.base.base is not None


def _live_into(cfg: ControlFlow, end: Block, state: State) -> list[Instruction]:
    """What was computed on the way and may be used after the top of `end`."""
    live, reachable = [], {}
    for value in state.values:
        if isinstance(value, Instruction) and value.block is not end and cfg.dominates(value.block, end):
            if value.block not in reachable:
                reachable[value.block] = _reachable(cfg, end, value.block)
            if any(block in reachable[value.block] for block in _places_of_use(value)):
                live.append(value)
    return live


def _places_of_use(value: Instruction) -> Iterator[Block]:
    for user in value.users:
        if isinstance(user, Phi):
            yield from (block for each, block in user.incoming if each is value)
        else:
            yield user.block


def _reachable(cfg: ControlFlow, origin: Block, avoided: Block) -> set[Block]:
    found, pending = set(), [origin]
    while pending:
        if (block := pending.pop()) is not avoided and block not in found:
            found.add(block)
            pending += cfg.successors[block]
    return found


def _effect(writes: Sequence[Write]) -> Effect | None:
    """The writes as one copy or fill, if they cover a range of bytes exactly once."""
    ordered = sorted(writes, key=lambda write: write.address.constant)
    if not writes or any(
        after.address != before.address + before.size for before, after in pairwise(ordered)
    ):
        return None
    lowest, length = ordered[0], sum(write.size for write in writes)
    if not lowest.address.base:
        return None
    if isinstance(lowest.content, Linear):
        kind = lowest.like.type
        same = all(write.content == lowest.content and write.like.type == kind for write in writes)
        if not same or not is_lane_type(kind) or not _can_compute(lowest.like, Line(lowest.content, 0)):
            return None
        return Effect(length, lowest.address, lowest.content, lowest.like, rises=False, falls=False)
    source, offsets = (
        lowest.content.address,
        [write.address.constant - lowest.address.constant for write in writes],
    )
    lowest_before, highest_before = (list(accumulate(offsets, extreme)) for extreme in (min, max))
    rises = falls = False
    for write, offset in zip(writes, offsets, strict=True):
        read = write.content
        if not isinstance(read, Read) or read.address != source + offset:
            return None
        if read.writes_before:
            rises |= lowest_before[read.writes_before - 1] < offset
            falls |= highest_before[read.writes_before - 1] > offset
    return Effect(length, lowest.address, source, None, rises, falls) if source.base else None
