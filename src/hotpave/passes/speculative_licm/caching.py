"""Skips a chain of instructions while the results of its last run still hold.

                     valid, and the watched inputs are the same?
    before             |            \\
    chain     =>       |           chain; valid = the guard holds
    after              |            /
                     after

`valid` is false on entry to the loop and after each spoiler.
"""

from collections.abc import Mapping
from typing import NamedTuple

from hotpave.analysis.footprints import Extent, Reach, clusters
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Block, Builder, Phi, Value
from hotpave.passes.speculative_licm.steady_chains import Chain
from hotpave.rewrite.edges import replace_terminator, split_block, split_edge
from hotpave.rewrite.error_number import errno_address
from hotpave.rewrite.guard import Guard, Span
from hotpave.rewrite.ssa import SsaVariable


class Cache(NamedTuple):
    header: Block
    """The header of the innermost loop around the chain."""
    valid: Phi
    """The flag's value as an iteration of that loop begins."""
    rare_blocks: list[Block]
    """The blocks that change `valid`."""


def cache_chain(
    chain: Chain, preheader: Block, spans: Mapping[Reach, Span], spans_hold: Value, miss_rate: float
) -> Cache:
    """Caches one chain. `spans` are what the suspects touch in the whole loop, provided that `spans_hold`."""
    test, first, compute, after = _isolate(chain)
    # Equal bits must mean equal results, which poison would not promise.
    frozen = {value: Builder(test.terminator).freeze(value) for value in chain.watched}
    for member in chain.instructions:
        for value in frozen:
            member.replace_operand(value, frozen[value])
    never = test.context.i1.zero
    branch = replace_terminator(
        test, lambda builder: builder.branch(never, after, first, [1.0 - miss_rate, float(miss_rate)])
    )
    loops = Loops(test.function)
    cfg, innermost = loops.cfg, loops.around(test)
    assert innermost

    def remembered(value: Value, initial: Value, name: str) -> SsaVariable:
        return SsaVariable(cfg, {preheader: initial, compute: value}, name)

    for member in chain.instructions:
        if users := [user for user in member.users if user not in chain.instructions]:
            result = remembered(member, member.type.poison, "cached").on_entry(after)
            for user in users:
                user.replace_operand(member, result)

    builder, end = Builder(branch), Builder(compute.terminator)
    comparisons = [(bits, bits) for bits in (_bits(builder, value) for value in frozen.values())]
    if chain.watches_errno:
        # If errno is as the calls left it, another run would leave it so too, whether it sets errno or not.
        errno = errno_address(Builder(preheader.terminator))
        comparisons.append((builder.load(test.context.i32, errno), end.load(test.context.i32, errno)))
    unchanged = [
        builder.icmp("eq", now, remembered(then, then.type.zero, "watched").at_end(test))
        for now, then in comparisons
    ]
    validity = {preheader: never, compute: _is_out_of_reach(chain, end, spans, spans_hold)}
    validity |= {spoiler.block: never for spoiler in chain.spoilers}
    valid = SsaVariable(cfg, validity, "valid")
    branch.set_operand(0, builder.all_of([valid.at_end(test), *unchanged]))
    flag = valid.on_entry(innermost.header)
    assert isinstance(flag, Phi)
    return Cache(innermost.header, flag, list(validity))


def _isolate(chain: Chain) -> tuple[Block, Block, Block, Block]:
    """A block that jumps to the chain, its first block, its last one, and the block that this jumps to."""
    if isinstance(place := chain.place, Loop):
        # Caching other chains may have changed the blocks around it.
        (entry,) = (block for block in place.header.predecessors if block not in place)
        exiting = place.exits[0][0]
        (exit_,) = (block for block in exiting.successors if block not in place)
        test = split_edge(entry, place.header, f"{entry.name}.test")
        first = split_edge(test, place.header, f"{entry.name}.recompute")
        last = split_edge(exiting, exit_, f"{exiting.name}.done")
        return test, first, last, split_edge(last, exit_, f"{exiting.name}.cached")
    for instruction in [*chain.instructions, *chain.followers]:
        Builder(place).move(instruction)
    test = place.block
    only = split_block(chain.instructions[0], f"{test.name}.recompute")
    return test, only, only, split_block([*chain.followers, place][0], f"{test.name}.cached")


def _is_out_of_reach(chain: Chain, builder: Builder, spans: Mapping[Reach, Span], spans_hold: Value) -> Value:
    guard = Guard(builder)
    if chain.suspects:
        guard.require(spans_hold)
    for reached, loads in chain.suspects.items():
        for extent in clusters(map(Extent.of, loads)):
            guard.disjoint(spans[reached], guard.fixed_span(extent))
    return guard.condition


def _bits(builder: Builder, value: Value) -> Value:
    """A value in a form to compare. Floats go by their bits: a NaN is the same as itself, and the zeros differ."""
    if value.type.is_integer or value.type.is_pointer:
        return value
    return builder.cast("bitcast", value, builder.context.integer(value.type.bits))
