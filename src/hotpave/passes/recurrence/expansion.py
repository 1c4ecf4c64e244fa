"""Accumulator expansion and induction variable expansion."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotpave.analysis.expressions import Expression, Multiple, is_number
from hotpave.analysis.loop_body import Accumulator, LoopBody
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.rewrite.edges import split_edge
from hotpave.rewrite.ssa import SsaVariable
from hotpave.rewrite.trees import identity, lowest_tree, write_tree
from hotpave.rewrite.unrolling import Unrolled


@dataclass(frozen=True)
class InductionVariable:
    """`x = x + y`, `x = x - y` or `p = &p[y]`, where y is invariant."""

    variable: Phi
    update: Instruction
    step: Value


def induction_variables(loop: Loop) -> list[InductionVariable]:
    """The induction variables of a loop with one latch, vectors too, each with the instruction that advances it."""
    found = []
    for variable in loop.header.phis:
        update = variable.value_from(loop.latches[0])
        if not isinstance(update, Instruction) or len(update.operands) != 2:
            continue
        first, step = update.operands
        if update.opcode == "add" and step is variable:
            first, step = step, first
        advances = (update.opcode in ("add", "sub") and is_number(update)) or (
            update.opcode == "getelementptr" and update.type.is_pointer
        )
        if advances and first is variable and step not in loop:
            found.append(InductionVariable(variable, update, step))
    return found


def accumulators(loop: Loop) -> list[Accumulator]:
    """The loop's accumulators, with those that only the flags forbid to expand. The loop has one latch."""
    body, inductions = LoopBody(loop), [each.variable for each in induction_variables(loop)]
    return [
        found
        for phi in loop.header.phis
        if is_number(phi) and phi not in inductions and (found := body.accumulator(phi))
    ]


def separate_exits(loop: Loop) -> Loop:
    """Returns the loop with a block of its own on each exit."""
    for source, target in loop.exits:
        split_edge(source, target, f"{loop.header.name}.exit")
    return loop.anew()


def rotate_accumulator(loop: Loop, accumulator: Accumulator, count: int) -> list[Phi]:
    """Makes `count` accumulators take turns, and returns the new ones. The loop has separate exits.

    Each iteration adds to the first and moves it to the end of the queue. Once the loop is unrolled `count` times,
    every copy has an accumulator of its own, and the moves are gone.
    """
    variable, (preheader,), (latch,) = accumulator.variable, loop.entries, loop.latches
    start = identity(accumulator.operation, variable.type)
    spares = [
        Builder(loop.header).phi(variable.type, [(start, preheader)], "partial") for _ in range(count - 1)
    ]
    for spare, following in zip(spares, [*spares[1:], variable.value_from(latch)], strict=True):
        spare.add(following, latch)
    variable.set_incoming([(variable.value_from(preheader), preheader), (spares[0], latch)])
    for link in accumulator.links:
        # A partial sum may overflow where the whole does not.
        link.drop_promises()
    for member in (variable, *accumulator.links):
        _total_at_exits(loop, accumulator, member, spares)
    return spares


def collect_before(remainder: Loop, source: Block, accumulator: Accumulator, spares: Sequence[Phi]) -> None:
    """Gives the loop that does the leftover iterations its single accumulator back."""
    variable, (latch,) = accumulator.variable, remainder.latches
    partials = [phi.value_from(source) for phi in (variable, *spares)]
    news = {source: _total(source, accumulator, partials), latch: spares[-1].value_from(latch)}
    variable.set_incoming([(news.get(block, value), block) for value, block in variable.incoming])
    for spare in spares:
        spare.replace(identity(accumulator.operation, spare.type))


def _total_at_exits(loop: Loop, accumulator: Accumulator, member: Instruction, spares: Sequence[Phi]) -> None:
    if not (users := [user for user in member.users if user not in loop]):
        return
    totals = {
        exit_: _total(exit_, accumulator, [member, *spares])
        for source, exit_ in loop.exits
        if loop.cfg.dominates(member.block, source)
    }
    total = SsaVariable(loop.cfg, totals, "total")
    for user in users:
        for index, operand in enumerate(user.operands):
            if operand is member:
                source = user.incoming[index][1] if isinstance(user, Phi) else None
                value = total.at_end(source) if source else total.on_entry(user.block)
                user.set_operand(index, value)


def _total(block: Block, accumulator: Accumulator, partials: Sequence[Value]) -> Value:
    expression = Expression(accumulator.operation, [Multiple(each) for each in partials], accumulator.links)
    return write_tree(Builder(block.terminator), expression, lowest_tree(expression, lambda _: 0))


def use_offsets(unrolled: Unrolled, induction: InductionVariable) -> None:
    """Gives each iteration its value as an offset from the first's, with one increment for all."""
    first = unrolled.iterations[0].value(induction.variable)
    for count, copy in enumerate(unrolled.iterations, 1):
        update = copy.instructions[induction.update]
        update.replace_uses(_advanced(unrolled.loop, Builder(update), induction, first, count))


def use_variables(unrolled: Unrolled, induction: InductionVariable) -> None:
    """Gives each iteration a variable of its own, which starts some steps ahead and moves a whole round."""
    loop, factor = unrolled.loop, len(unrolled.iterations)
    (preheader,), (latch,) = loop.entries, loop.latches
    first = unrolled.iterations[0].value(induction.variable)
    assert isinstance(first, Phi)
    for count, copy in enumerate(unrolled.iterations[:-1], 1):
        start = _advanced(loop, Builder(preheader.terminator), induction, first.value_from(preheader), count)
        own = Builder(loop.header).phi(first.type, [(start, preheader)], first.name)
        own.add(_advanced(loop, Builder(latch.terminator), induction, own, factor), latch)
        copy.value(induction.update).replace_uses(own)
    last = unrolled.iterations[-1].instructions[induction.update]
    last.replace_uses(_advanced(loop, Builder(last), induction, first, factor))


def _advanced(loop: Loop, builder: Builder, induction: InductionVariable, value: Value, steps: int) -> Value:
    update, step, before = induction.update, induction.step, Builder(loop.entries[0].terminator)
    if update.opcode != "getelementptr":
        return builder.binary(update.opcode, value, before.mul(step, steps))
    distance = before.mul(before.resize(step, value.context.i64, signed=True), steps)
    return builder.offset(value, distance, update.indexed_type)
