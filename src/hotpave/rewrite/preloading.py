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
from hotpave.analysis.preloads import Preload
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.rewrite.dead import erase_unused
from hotpave.rewrite.edges import ensure_preheader, split_block, split_edge
from hotpave.rewrite.selects import firm_select
from hotpave.rewrite.speculative_loads import go_on_if, speculative_load, within_granule

_NEAR = 64
"""Addresses further apart than this would often fail the guard, and cost a cache miss of their own."""


def preload(loop: Loop, candidates: Sequence[Preload]) -> int:
    """Says how many of the loads had addresses near enough to each other."""
    if not (near := [each for each in candidates if _is_near(loop, each)]):
        return 0
    loop = ensure_preheader(loop)
    (preheader,), header = loop.entries, loop.header
    back = split_edge(loop.latches[0], header, f"{header.name}.preload")
    firsts = [_first_value(loop, preheader, each.load) for each in near]
    pairs = [_addresses(loop, back, each, on_trial=False) for each in near]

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
        loaded = plain.load(kind, plain.select(plain.freeze(each.condition), *pair), each.load.alignment)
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
    first, second = _addresses(loop, latch, candidate, on_trial=True)
    distance = (linear(first, assume=True) - linear(second, assume=True)).number
    erase_unused(each for each in latch.body if each not in before)
    return distance is not None and 0 < abs(distance) <= _NEAR


def _first_value(loop: Loop, preheader: Block, load: Instruction) -> Value:
    builder = Builder(preheader.terminator)
    address = _on_entry_from(preheader, loop, builder, lambda value: value, False)(load.address)
    first = builder.copy(load, {load.address: address})
    # A `restrict` scope may have been declared inside the loop.
    first.drop_alias_tags()
    return first


def _addresses(loop: Loop, source: Block, candidate: Preload, *, on_trial: bool) -> list[Value]:
    """The load's address in the next iteration if the condition holds, and if it does not."""
    builder, addresses = Builder(source.terminator), []
    for outcome in (1, 0):
        known = {candidate.condition: candidate.condition.type.constant(outcome)}
        update = _Recomputation(loop, builder, known, on_trial)
        addresses.append(_on_entry_from(source, loop, builder, update, on_trial)(candidate.load.address))
    return addresses


def _on_entry_from(
    source: Block, loop: Loop, builder: Builder, update: Callable[[Value], Value], on_trial: bool
) -> Callable[[Value], Value]:
    """Gives values as they will be in the iteration that begins after `source`."""

    def variable(value: Value) -> Value:
        return update(value.value_from(source)) if isinstance(value, Phi) and value in loop else value

    return _Recomputation(loop, builder, {}, on_trial, variable)


class _Recomputation:
    """Computes the loop's arithmetic anew at the builder's place, from what is `known` and from its leaves."""

    def __init__(
        self,
        loop: Loop,
        builder: Builder,
        known: dict[Value, Value],
        on_trial: bool,
        leaf: Callable[[Value], Value] = lambda value: value,
    ) -> None:
        self._loop, self._builder, self._known = loop, builder, known
        self._on_trial, self._leaf = on_trial, leaf

    def __call__(self, value: Value) -> Value:
        if value not in self._known:
            is_arithmetic = isinstance(value, Instruction) and value in self._loop and is_speculatable(value)
            self._known[value] = self._again(value) if is_arithmetic else self._leaf(value)  # type: ignore[arg-type]
        return self._known[value]

    def _again(self, instruction: Instruction) -> Value:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "select" and (outcome := self(operands[0]).integer) is not None:
            return self(operands[1 if outcome else 2])
        new = [self(operand) for operand in operands]
        if all(each.integer is not None for each in new):
            if opcode in ("zext", "sext"):
                return self._builder.cast(opcode, new[0], instruction.type)
            if opcode in ("xor", "and", "or", "freeze"):
                return new[0] if opcode == "freeze" else self._builder.binary(opcode, new[0], new[1])
        copy = self._builder.copy(instruction, dict(zip(operands, new, strict=True)))
        copy.site = None
        if self._on_trial:
            copy.set_flag("disjoint")
        else:
            copy.drop_promises()
        return copy


def _guarded(
    builder: Builder, first: Value, second: Value, *, load: Instruction
) -> tuple[list[Value], Value]:
    """The two addresses, of which the idle one may have been poison, and whether they share a granule."""
    size, distance = load.type.size, (linear(second) - linear(first)).number
    if (
        distance is not None
        and abs(distance) <= _NEAR
        and abs(distance) + size <= protection_granule(load.function)
    ):
        low = first if distance > 0 else second
        return [first, second], within_granule(builder, low, abs(distance) + size)
    pair, word = [builder.freeze(first), builder.freeze(second)], builder.context.i64
    one, other = (builder.resize(address, word) for address in pair)
    spread = [builder.binary("xor", a, builder.add(b, size - 1)) for a, b in ((one, other), (other, one))]
    return pair, builder.icmp("ult", builder.or_(*spread), protection_granule(load.function))
