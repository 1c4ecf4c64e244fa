"""Sampling in bursts. Calls and loop iterations count a clock down, and probes run while it is negative.

runtime/probes/control.c winds the clock up again when a burst has lasted long enough.
"""

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Builder, Instruction, Value
from hotpave.rewrite.edges import split_block


def add_ticks(cfg: ControlFlow) -> None:
    heads = [target for source, target in cfg.edges if cfg.order[target] <= cfg.order[source]]
    for block in dict.fromkeys([cfg.blocks[0], *heads]):
        builder = Builder(block.start)
        builder.relaxed(builder.store(builder.sub(_read_clock(builder), 1), _clock(builder)))


def during_bursts(place: Instruction) -> Instruction:
    """Adds a block before `place` that runs only in a burst, and returns the jump that ends it."""
    head = place.block
    rest = split_block(place, f"{head.name}.rest")
    sampled, jump = head.function.add_block(f"{head.name}.sampled", after=head), head.terminator
    builder = Builder(jump)
    builder.branch(builder.icmp("slt", _read_clock(builder), 0), sampled, rest, [1, 1000])
    jump.erase()
    return Builder(sampled, like=place).jump(rest)


def _clock(builder: Builder) -> Value:
    return builder.function.module.runtime_variable("hotpave_clock", builder.context.i64)


def _read_clock(builder: Builder) -> Value:
    return builder.relaxed(builder.load(builder.context.i64, _clock(builder)))
