"""Predictive commoning for feedback: what a loop stores and reads again a few iterations later stays in variables.

y[i] = x[i] - a * y[i - 2];    =>    y[i] = next = x[i] - a * y2;  y2 = y1;  y1 = next;
"""

from collections.abc import Iterator

from hotpave.analysis.aliasing import distance, may_clobber
from hotpave.analysis.cpu import PAGE
from hotpave.analysis.effects import may_not_return
from hotpave.analysis.induction import Affine, Induction
from hotpave.analysis.loops import Loop
from hotpave.ir import Builder, Instruction, Value
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.versioning import version_loop, versioning_obstacle

_LONGEST_DELAY = 16


def carry_feedback(loop: Loop) -> None:
    """Keeps in variables what a loop with a preheader reads back.

    The first iteration must be sure to run in full, since loads move before it.
    """
    if not loop.is_innermost or len(loop.entries) > 1 or len(loop.latches) > 1:
        return
    if [source for source, _ in loop.exits] != loop.latches or any(map(may_not_return, loop.instructions)):
        return
    # The elements between the one that the first iteration reads and the one that it writes are loaded too.
    # If they are far apart, only a later iteration shows that they can be read.
    far = [
        max(delays.values())
        for _, at, delays in _feedbacks(loop)
        if abs(at.step.constant) * max(delays.values()) > PAGE
    ]
    if (trips := max(far, default=1)) > 1:
        exits = Induction(loop, assume=True).counted_exits()
        if [each.test for each in exits] != [loop.latches[0].terminator.condition] or versioning_obstacle(
            loop
        ):
            return
        versions = version_loop(loop, ".carried")
        guard = Guard(versions.builder)
        guard.require(guard.builder.icmp("uge", guard.last_iteration(exits[0]), trips - 1))
        versions.take_fast_if(guard.condition)
        loop = versions.fast
    for store, address, delays in _feedbacks(loop):
        guard, latest = Guard(Builder(loop.entries[0].terminator)), store.operands[0]
        delayed: dict[int, Value] = {}
        for delay in range(1, max(delays.values()) + 1):
            first = guard.builder.load(latest.type, guard.pointer(address.start - address.step * delay))
            incoming = [(first, loop.entries[0]), (latest, loop.latches[0])]
            delayed[delay] = latest = Builder(loop.header).phi(latest.type, incoming)
        for load, delay in delays.items():
            load.replace(delayed[delay])


def _feedbacks(loop: Loop) -> Iterator[tuple[Instruction, Affine, dict[Instruction, int]]]:
    """Yields each store that is read back, its address, and the loads with their delays."""
    certain = [
        each for each in loop.instructions if each.is_plain_access and loop.runs_every_iteration(each.block)
    ]
    for store in (each for each in certain if each.opcode == "store"):
        address = Induction(loop).affine(store.address)
        if address and address.stride and abs(address.stride) >= store.accessed_type.size:
            loads = (each for each in certain if not each.is_erased and each.opcode == "load")
            if delays := {
                load: delay for load in loads if (delay := _delay(loop, store, load, address.stride))
            }:
                yield store, address, delays


def _delay(loop: Loop, store: Instruction, load: Instruction, stride: int) -> int | None:
    """How many iterations after the store the load reads its value."""
    apart = distance(load, store)
    if apart is None or apart % stride or load.type != store.accessed_type:
        return None
    disturbed = any(may_clobber(each, load) for each in loop.instructions if each is not store)
    return apart // stride if 0 < apart // stride <= _LONGEST_DELAY and not disturbed else None
