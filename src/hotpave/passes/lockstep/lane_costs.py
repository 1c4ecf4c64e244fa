"""Guesses what a loop costs as it is and in lockstep, in cycles over the whole profile."""

import math
from itertools import takewhile

from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.heat import block_heat, instruction_heat
from hotpave.analysis.loops import Loop
from hotpave.ir import Instruction
from hotpave.passes.lockstep.carried import is_overwritten
from hotpave.passes.lockstep.legality import Lockstep, is_square_root
from hotpave.passes.lockstep.prefixes import end_of_prefix

_PER_CYCLE = 3
"""The instructions that run in a cycle."""
_VECTOR_BYTES = 32
_SHORT_LOOP = 48
# Instructions: to begin and end the steps, and to fetch an iteration's results from a prefix.
_ENTRY, _REPLAY = 16, 4
_ADDITION, _LONGEST_CHAIN = 2, 4
"""The cycles of a float addition, and how many additions of a recurrence are taken to wait for each other."""


def widest_bytes(plan: Lockstep) -> int:
    """The size of the widest data that varies between the lanes. Indices and pointers do not count."""
    flow = plan.flow
    varying = [each for each in flow.instructions if plan.divergence.stride(each) is None]
    kinds = [each.accessed_type if each.is_plain_access else each.type for each in varying]
    accessed = (each.accessed_type for each in varying if each.is_plain_access)
    return max([4, *(kind.size for kind in kinds if kind.is_float), *(kind.size for kind in accessed)])


def serial_part(plan: Lockstep) -> set[Instruction]:
    """What may have to run lane by lane."""
    cycles = (plan.flow.cycle(phi) for phi in (*plan.carried.leading, *plan.carried.trailing))
    return {each for cycle in cycles if cycle and not is_overwritten(plan.flow, cycle) for each in cycle}


def scalar_cycles(loop: Loop) -> float:
    return sum(loop.count(block) * block_heat(block) for block in loop.blocks) / _PER_CYCLE


def prefix_share(loop: Loop) -> float:
    end = end_of_prefix(loop)
    prefix = takewhile(lambda instruction: instruction is not end, loop.instructions)
    heat = sum(loop.count(each.block) * instruction_heat(each) for each in prefix)
    return heat / _PER_CYCLE / max(scalar_cycles(loop), 1)


def saved_cycles(plan: Lockstep) -> float:
    flow, serial = plan.flow, serial_part(plan)
    width = min(plan.lanes, _VECTOR_BYTES // widest_bytes(plan))
    iterations, trips = flow.loop.iterations, max(flow.loop.trips, 1)
    before = after = 0.0
    for block in flow.blocks:
        before += flow.loop.count(block) * block_heat(block)
        # A block runs whenever any lane needs it.
        runs = min(flow.loop.count(block) * plan.lanes, flow.loop.count(flow.around(block).header))
        after += runs * sum(_share(plan, each, width, each in serial) for each in block)
    after *= math.ceil(trips / plan.lanes) * plan.lanes / trips
    after += iterations * (_ENTRY / trips + _REPLAY * flow.is_prefix)
    if flow.is_prefix:
        return (before - after) / _PER_CYCLE
    # Neither runs faster than its chain of additions, and an abandoned step runs twice.
    chain = iterations * _longest_chain(plan) * _PER_CYCLE
    detours = sum(
        flow.loop.frequencies.edge_count(block, to) for block in flow.blocks for to in flow.detours(block)
    )
    kept = max(1 - detours / max(iterations, 1), 0) ** plan.lanes
    return (kept * max(before, chain) - max(after, chain)) / _PER_CYCLE


def _longest_chain(plan: Lockstep) -> int:
    cycles = (plan.flow.cycle(phi) for phi in (*plan.carried.leading, *plan.carried.trailing))
    sums = ([each for each in cycle if each.opcode in ("fadd", "fsub")] for cycle in cycles)
    return _ADDITION * min(max(map(len, sums), default=0), _LONGEST_CHAIN)


def _share(plan: Lockstep, instruction: Instruction, width: int, serial: bool) -> float:
    """One lane's share of an instruction's cost, in instructions."""
    heat = instruction_heat(instruction)
    if plan.divergence.stride(instruction) is not None:
        return heat / plan.lanes
    if serial:
        return heat * (1.5 if instruction.opcode not in ("select", "fcmp", "icmp") else 0.4)
    if _is_scattered(plan, instruction):
        return 3.5
    divides = instruction.opcode in DIVISIONS and instruction.operands[1].integer is None
    return heat + 2 if divides else heat / width


def _is_scattered(plan: Lockstep, instruction: Instruction) -> bool:
    if not instruction.is_plain_access:
        return False
    stride = plan.divergence.stride(instruction.address)
    return stride is None or stride.number is None or abs(stride.number) > 8 * instruction.accessed_type.size


def is_beyond_llvm(plan: Lockstep, trips: float) -> bool:
    """Whether the loop has something that keeps LLVM's vectorizer away, or makes it choose badly."""
    flow, carried = plan.flow, plan.carried
    if (
        flow.inner
        or flow.left_out
        or not flow.ends_at_latch
        or carried.leading
        or carried.trailing
        or trips < _SHORT_LOOP
    ):
        return True
    accesses = [each for each in flow.instructions if each.is_plain_access]
    strides = [(plan.divergence.stride(each.address), each.accessed_type.size) for each in accesses]
    irregular = any(stride is None or stride.number not in (0, size, -size) for stride, size in strides)
    return (
        irregular
        or any(phi.type.is_float for phi in carried.totals)
        or len(plan.memory.rows) > 2
        or any(map(is_square_root, flow.instructions))
    )
