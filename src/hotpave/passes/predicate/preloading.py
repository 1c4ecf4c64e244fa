"""Loads from both addresses that a choice may lead to, and then chooses between the values.

    loop: x = *p                      x = *p
          p = c ? a : b     =>  loop: p = c ? a : b
                                      if (a and b share a page) x = c ? *a : *b else x = *p

The next iteration certainly reads one of the two, so the other cannot fault if it lies in the same page.
"""

from collections.abc import Callable, Sequence

from hotpave.analysis.cpu import protection_granule
from hotpave.analysis.effects import is_speculatable
from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.passes.predicate.preloads import Preload
from hotpave.rewrite.dead import erase_unused
from hotpave.rewrite.edges import ensure_preheader, split_block, split_edge
from hotpave.rewrite.guard import go_on_if
from hotpave.rewrite.selects import firm_select
from hotpave.rewrite.speculative_loads import speculative_load, within_granule

_NEAR = 64
"""The greatest distance between two addresses that are preloaded.

Addresses further apart than this would often fail the guard, and cost a cache miss of their own.
"""


def preload(loop: Loop, candidates: Sequence[Preload]) -> int:
    """Says how many of the loads had addresses near enough to each other."""
    if not (near := [each for each in candidates if _is_near(loop, each)]):
        return 0
    loop = ensure_preheader(loop)
    (preheader,), header = loop.entries, loop.header
    back = split_edge(loop.latches[0], header, f"{header.name}.preload")
    firsts = [_first_value(loop, preheader, each.load) for each in near]
    pairs = [_Foresight(loop, back).addresses(each) for each in near]

    again = split_block(back.terminator, f"{header.name}.again")
    apart = header.function.add_block(f"{header.name}.apart", after=again)
    back.terminator.erase()
    builder, plain = Builder(back, like=near[0].load), Builder(apart, like=near[0].load)
    guarded = [_guarded(builder, *pair, load=each.load) for each, pair in zip(near, pairs, strict=True)]
    go_on_if(builder, [check for _, check in guarded], apart, f"{header.name}.both")
    for each, first, (pair, _) in zip(near, firsts, guarded, strict=True):
        kind = each.load.type
        both = [speculative_load(builder, kind, address) for address in pair]
        chosen = firm_select(builder, builder.freeze(each.condition), *both)
        address = plain.select(plain.freeze(each.condition), pair[0], pair[1])
        loaded = plain.load(kind, address, each.load.alignment)
        following = Builder(again).phi(kind, [(chosen, builder.block), (loaded, apart)])
        carried = Builder(header).phi(kind, [(first, preheader), (following, again)], "preloaded")
        each.load.replace_uses(carried)
    builder.jump(again)
    plain.jump(again)
    for each in near:
        each.load.erase()
    return len(near)


def _is_near(loop: Loop, candidate: Preload) -> bool:
    """A guess, from code that is written on trial and may so promise more than is true."""
    latch = loop.latches[0]
    before = set(latch.instructions)
    first, second = _Foresight(loop, latch, on_trial=True).addresses(candidate)
    distance = (linear(first, assume=True) - linear(second, assume=True)).number
    erase_unused(each for each in latch.body if each not in before)
    return distance is not None and 0 < abs(distance) <= _NEAR


def _first_value(loop: Loop, preheader: Block, load: Instruction) -> Value:
    address = _Foresight(loop, preheader).upcoming(load.address, {})
    first = Builder(preheader.terminator).copy(load, {load.address: address})
    # A `restrict` scope may have been declared inside the loop.
    first.drop_alias_tags()
    return first


class _Foresight:
    """Computes, at the end of a block that leads to the loop's header, values of the iteration to come."""

    def __init__(self, loop: Loop, source: Block, *, on_trial: bool = False) -> None:
        self._loop, self._source, self._on_trial = loop, source, on_trial
        self._builder = Builder(source.terminator)
        self._copies: dict[tuple[Value, ...], Value] = {}

    def addresses(self, candidate: Preload) -> list[Value]:
        """The load's address if the condition holds, and if it does not."""
        condition, address = candidate.condition, candidate.load.address
        return [self.upcoming(address, {condition: condition.type.constant(holds)}) for holds in (1, 0)]

    def upcoming(self, value: Value, supposed: dict[Value, Value]) -> Value:
        """Computes a value of the next iteration. `supposed` replaces values of the iteration that is ending."""

        def variable(leaf: Value) -> Value:
            if isinstance(leaf, Phi) and leaf in self._loop:
                return self._recompute(leaf.value_from(self._source), supposed, lambda each: each)
            return leaf

        return self._recompute(value, {}, variable)

    def _recompute(self, value: Value, known: dict[Value, Value], leaf: Callable[[Value], Value]) -> Value:
        if value not in known:
            if isinstance(value, Instruction) and value in self._loop and is_speculatable(value):
                known[value] = self._copy(
                    value, [self._recompute(each, known, leaf) for each in value.operands]
                )
            else:
                known[value] = leaf(value)
        return known[value]

    def _copy(self, instruction: Instruction, operands: list[Value]) -> Value:
        opcode, builder = instruction.opcode, self._builder
        if opcode == "select" and operands[0].integer is not None:
            index = 1 if operands[0].integer else 2
            # An arm from before the loop is not recomputed, and so still has its promises.
            is_trusted = (
                self._on_trial or instruction.operands[index] in self._loop or not operands[index].opcode
            )
            return operands[index] if is_trusted else builder.freeze(operands[index])
        if all(each.integer is not None for each in operands):
            if opcode in ("zext", "sext"):
                return builder.cast(opcode, operands[0], instruction.type)
            if opcode in ("xor", "and", "or"):
                return builder.binary(opcode, operands[0], operands[1])
        if (key := (instruction, *operands)) not in self._copies:
            copy = self._copies[key] = builder.copy(
                instruction, dict(zip(instruction.operands, operands, strict=True))
            )
            copy.site = None
            if not self._on_trial:
                copy.drop_promises()
            copy.set_flag("disjoint", self._on_trial or _fills_low_bits(copy))
        return self._copies[key]


def _fills_low_bits(instruction: Instruction) -> bool:
    """Whether the instruction is `x << k | c` with c below 2**k, as in a step down a tree."""
    if instruction.opcode != "or" or instruction.operands[0].opcode != "shl":
        return False
    shift, low = instruction.operands[0].operands[1].unsigned, instruction.operands[1].unsigned
    return shift is not None and low is not None and low.bit_length() <= shift


def _guarded(
    builder: Builder, first: Value, second: Value, *, load: Instruction
) -> tuple[list[Value], Value]:
    """The two addresses, of which the idle one may have been poison, and whether they share a granule."""
    size, granule = load.type.size, protection_granule(load.function)
    distance = (linear(second) - linear(first)).number
    if distance is not None and abs(distance) + size <= granule:
        pair = [first, builder.offset(first, distance)]
        return pair, within_granule(builder, pair[distance < 0], abs(distance) + size)
    pair = [builder.freeze(first), builder.freeze(second)]
    one, other = (builder.resize(address, builder.context.i64) for address in pair)
    spread = [builder.binary("xor", a, builder.add(b, size - 1)) for a, b in ((one, other), (other, one))]
    return pair, builder.icmp("ult", builder.or_(spread[0], spread[1]), granule)
