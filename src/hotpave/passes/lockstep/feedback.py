"""Predictive commoning for feedback: what a loop stores and reads again a few iterations later stays in variables.

y[i] = x[i] - a * y[i - 2];    =>    y[i] = next = x[i] - a * y2;  y2 = y1;  y1 = next;
"""

from hotpave.analysis.aliasing import distance, may_clobber
from hotpave.analysis.effects import may_not_return
from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop
from hotpave.ir import Builder, Instruction, Value
from hotpave.rewrite.guard import Guard

_LONGEST_DELAY = 16


def carry_feedback(loop: Loop) -> None:
    """The loop needs a preheader. Its first iteration must be sure to run in full, since loads move before it."""
    instructions = loop.instructions
    if [source for source, _ in loop.exits] != loop.latches or any(map(may_not_return, instructions)):
        return
    certain = [
        each for each in instructions if each.is_plain_access and loop.runs_every_iteration(each.block)
    ]
    if not loop.is_innermost or len(loop.entries) > 1 or len(loop.latches) > 1:
        return
    for store in (each for each in certain if each.opcode == "store"):
        address = Induction(loop).affine(store.address)
        if not address or not address.stride or abs(address.stride) < store.accessed_type.size:
            continue
        loads = (each for each in certain if not each.is_erased and each.opcode == "load")
        delays = {load: delay for load in loads if (delay := _delay(loop, store, load, address.stride))}
        guard, latest = Guard(Builder(loop.entries[0].terminator)), store.operands[0]
        delayed: dict[int, Value] = {}
        # All these lie between an element that the first iteration reads and the one that it writes.
        for delay in range(1, max(delays.values(), default=0) + 1):
            first = guard.builder.load(latest.type, guard.pointer(address.start - delay * address.stride))
            incoming = [(first, loop.entries[0]), (latest, loop.latches[0])]
            delayed[delay] = latest = Builder(loop.header).phi(latest.type, incoming)
        for load, delay in delays.items():
            load.replace(delayed[delay])


def _delay(loop: Loop, store: Instruction, load: Instruction, stride: int) -> int | None:
    """How many iterations after the store the load reads its value."""
    apart = distance(load, store)
    if apart is None or apart % stride or load.type != store.accessed_type:
        return None
    disturbed = any(may_clobber(each, load) for each in loop.instructions if each is not store)
    return apart // stride if 0 < apart // stride <= _LONGEST_DELAY and not disturbed else None
