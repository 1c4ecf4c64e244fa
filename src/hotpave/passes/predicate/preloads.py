"""Finds the loads that a predicated loop waits for: those that decide a choice which decides their next address.

In a merge, the comparison of `a[i]` with `b[j]` advances `i` or `j`. A branch let the processor guess and load on.
Selects do not, but the next load has only two possible addresses, and both are known before the comparison ends.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from hotpave.analysis.effects import has_side_effects, is_speculatable
from hotpave.analysis.loops import Loop
from hotpave.analysis.paths import has_acyclic_body
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.predicate.hyperblocks import has_conditional_move

_MOST_STEPS = 80


@dataclass(frozen=True)
class Preload:
    load: Instruction
    condition: Value
    """What chooses, in one iteration, the load's address in the next."""


def preloads(loop: Loop) -> Iterator[Preload]:
    if not loop.is_innermost or len(loop.latches) != 1 or not has_acyclic_body(loop):
        return
    for load in _leading_loads(loop):
        address = _computation([load.address], loop)
        variables = [each for each in address if not is_speculatable(each)]
        if not all(isinstance(each, Phi) and each.block is loop.header for each in variables):
            continue
        updates = _computation(
            [phi.value_from(loop.latches[0]) for phi in variables if isinstance(phi, Phi)], loop
        )
        for test in (each for each in updates if each.opcode in ("icmp", "fcmp") and each.type.is_integer):
            if load in _computation([test], loop) and len(address) + len(updates) <= _MOST_STEPS:
                yield Preload(load, test)
                break


def _leading_loads(loop: Loop) -> Iterator[Instruction]:
    """The loads that every iteration is sure to make, before anything can have changed memory."""
    for block in loop.blocks:
        for each in block:
            if has_side_effects(each):
                return
            fits = (
                each.opcode == "load"
                and has_conditional_move(each.type)
                and each.type.bits in (8, 16, 32, 64)
            )
            if fits and loop.runs_every_iteration(block):
                yield each
        if block in loop.latches or any(target not in loop for target in block.successors):
            return


def _computation(values: list[Value], loop: Loop) -> list[Instruction]:
    """The loop's instructions behind the values, the nearest first, back to phis, loads and calls."""
    found = [each for each in dict.fromkeys(values) if isinstance(each, Instruction) and each in loop]
    for instruction in found:
        if is_speculatable(instruction):
            operands = dict.fromkeys(instruction.operands)
            found += [
                each
                for each in operands
                if isinstance(each, Instruction) and each in loop and each not in found
            ]
    return found
