"""The prefix of a loop: as much of the start of an iteration as neither stores nor needs the iteration before.

It can run in lockstep ahead of the rest, whatever that does, as long as the rest does not change what it has read.
"""

from collections.abc import Collection

from hotpave.analysis.aliasing import may_clobber, objects
from hotpave.analysis.effects import may_write
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Instruction, Value
from hotpave.passes.lockstep.carried import CarriedVariables, steps_of
from hotpave.passes.lockstep.divergence import Divergence
from hotpave.passes.lockstep.lane_memory import LaneMemory
from hotpave.passes.lockstep.legality import (
    Lockstep,
    check_outdated,
    has_vector_form,
    is_risky,
)
from hotpave.passes.lockstep.step_flow import NoLockstep, StepFlow

_MOST_TESTS = 16


def end_of_prefix(loop: Loop) -> Instruction:
    """The first instruction after it. Every iteration passes there once."""
    serial = set(loop.header.phis) - set(steps_of(LoopBody(loop)))
    stored = {
        each for store in loop.instructions if store.opcode == "store" for each in objects(store.address)
    }
    end = loop.header.start
    for block in loop.blocks:
        passed = block in loop.own_blocks and loop.runs_every_iteration(block)
        for instruction in (each for each in block if each not in serial):
            if passed and instruction.opcode != "phi":
                end = instruction
            if not _may_run_ahead(loop, instruction, stored) or not serial.isdisjoint(instruction.operands):
                return end
    return end


def _may_run_ahead(loop: Loop, instruction: Instruction, stored: set[Value]) -> bool:
    if instruction.opcode == "br":
        return all(each in loop and each is not loop.header for each in instruction.successors)
    if instruction.opcode == "load":
        # The rest is likely to change it, as with a histogram or the best so far.
        return has_vector_form(instruction) and stored.isdisjoint(objects(instruction.address))
    return instruction.opcode != "store" and has_vector_form(instruction)


def plan_prefix(loop: Loop, lanes: int, rare: Collection[Block], last: Block) -> Lockstep:
    """Plans the steps of the prefix that ends with the block `last`. Raises NoLockstep."""
    rest = [block for block in loop.blocks if block is not last and loop.cfg.dominates(last, block)]
    flow = StepFlow(loop, {*rare, *rest}, last)
    carried = CarriedVariables(steps_of(flow))
    divergence = Divergence(flow, carried.steps)
    plan = Lockstep(flow, lanes, carried, divergence, LaneMemory(flow, divergence, lanes))
    after = [instruction for block in rest for instruction in block]
    if flow.may_end_early:
        _check_harmless(flow, divergence)
    writers = list(filter(may_write, after))
    for load in (each for each in flow.instructions if each.opcode == "load"):
        if clobbering := [writer for writer in writers if may_clobber(writer, load)]:
            if divergence.stride(load.address) is None or not all(
                each.is_plain_access for each in clobbering
            ):
                raise NoLockstep("the rest of an iteration may change what the next one reads")
            plan.memory.watch(load, clobbering)
    if sum(map(len, plan.memory.spoilers.values())) > _MOST_TESTS:
        raise NoLockstep("too many of its accesses may overlap")
    check_outdated(plan)
    return plan


def _check_harmless(flow: StepFlow, divergence: Divergence) -> None:
    """Refuses a prefix that may do harm if it runs ahead.

    A call or a side exit may end the loop at any time, so what runs ahead must be unable to fault or hang. An inner
    loop may go round only as often as it does for the first lane, which the original is sure to run.
    """
    alike = (divergence.has_all_lanes(inner.header) for inner in flow.inner)
    if any(map(is_risky, flow.instructions)) or not all(alike):
        raise NoLockstep("it has a call, an atomic or a volatile access")
