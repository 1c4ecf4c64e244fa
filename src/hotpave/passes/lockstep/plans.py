"""Brings a loop into a form that `lockstep` can take, and plans its steps."""

from contextlib import suppress
from typing import Literal

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import linear
from hotpave.analysis.loop_body import LoopBody
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Block, Builder, Function, Instruction, Value
from hotpave.ir.marks import HAS_STEPS
from hotpave.model.recipe import Change
from hotpave.passes.lockstep.feedback import carry_feedback
from hotpave.passes.lockstep.legality import Lockstep, plan_lockstep
from hotpave.passes.lockstep.prefixes import end_of_prefix, plan_prefix
from hotpave.passes.lockstep.step_flow import NoLockstep
from hotpave.passes.migrate.migrate import migrate_first
from hotpave.passes.places import named_headers
from hotpave.passes.specialize import specialize
from hotpave.passes.specialize.specialize import SpecializeSchema
from hotpave.rewrite.edges import bypass_block, split_block
from hotpave.rewrite.guard import Guard

LARGEST_LOOP = 600
# Blocks that this share of the iterations reach are left to the original loop: the first share that works.
_RARE_SHARES = (0.0005, 0.04)
_LEAST_COPY_SHARE = 0.1
_FOLDING = "instcombine<no-verify-fixpoint>,simplifycfg"
_UNROLLING = f"{_FOLDING},loop(indvars),loop-unroll<O3;no-partial;no-runtime;no-peeling;no-upperbound>"
# Unrolling one loop may give those inside it a constant count.
_STRAIGHTENING = f"sccp,{_UNROLLING},{_UNROLLING},{_FOLDING},gvn,loop-mssa(licm),adce"


class LockstepSchema(SpecializeSchema):
    """The parameters of `lockstep`, with those of `specialize` for the copy that it may ask for first."""

    lanes: Literal[2, 4, 8, 16, 32, 64] = 4
    carry: bool = False
    prefix: bool = False


def simplified(function: Function) -> Loops:
    function.run_passes("mem2reg,loop-simplify,lcssa")
    return Loops(function)


def copies(loops: Loops, change: Change) -> list[Loop]:
    """The copies of the named loop that are frequent and have no steps yet, the most frequent first."""
    ranked = hottest(map(loops.headed_by, named_headers(loops, [change])))
    frequent = (loop for loop in ranked if loop.iterations >= _LEAST_COPY_SHARE * ranked[0].iterations)
    return [loop for loop in frequent if not any(each.metadata(HAS_STEPS) for each in loop.instructions)]


def may_be_counted(loop: Loop) -> bool:
    """Whether a rewriting might make the loop counted. None does if its last test depends on a call or on data."""
    tests = [source.terminator.condition for source, _ in loop.exits if loop.runs_every_iteration(source)]
    for value in LoopBody(loop).sources(filter(None, tests[-1:])):
        if (value.opcode == "load" and not _is_field(value.address, loop)) or not value.operation:
            return False
    return bool(tests)


def _is_field(address: Value, loop: Loop) -> bool:
    """Whether the address is fixed, or lies in a structure whose address is read from a fixed one."""
    terms = (term.value for term in linear(address).terms if term.value in loop)
    return all(
        isinstance(each, Instruction) and each.opcode == "load" and each.address not in loop for each in terms
    )


def prepare(function: Function, change: Change) -> None:
    """Makes the copies that the change asks for, unless the tuner has had the passes make them already."""
    found, given = copies(simplified(function), change), LockstepSchema.of(change)
    if given.roots:
        specialize.apply(function, [change])
        function.run_passes(_STRAIGHTENING)
    elif given.carry:
        for loop in found:
            carry_feedback(loop)
    elif given.migrate and found and not _has_plan(found[0]):
        migrate_first(function, found[0], stores=True)
        function.run_passes("instsimplify,simplifycfg")
        for loop in Loops(function):
            _drop_empty_latch(loop)


def _has_plan(loop: Loop) -> bool:
    with suppress(NoLockstep):
        return bool(plan(loop.anew(), 2))
    return False


def _drop_empty_latch(loop: Loop) -> None:
    """Removes the empty latch that `migrate` leaves after the test that ends a loop."""
    latch, sources = loop.latches[0], loop.latches[0].predecessors
    empty = len(latch.instructions) == len(sources) == len(latch.successors) == 1
    if empty and sources[0].terminator.opcode == "br" and loop.header not in sources[0].successors:
        bypass_block(latch)


def compute_cursors(function: Function) -> None:
    """Computes where an inner loop leaves a cursor such as `*p++`, so that it is an induction variable of the outer."""
    changed = False
    for loop in simplified(function).innermost:
        induction, outer = Induction(loop), loop.parent
        exits = induction.counted_exits()
        if not outer or len(loop.exits) != 1 or len(exits) != 1 or len(loop.entries) != 1:
            continue
        exit_, guard = exits[0], Guard(Builder(loop.entries[0].terminator))
        if exit_.predicate != "ne" or exit_.counter.stride not in (1, -1):
            continue
        if exit_.test is not exit_.block.terminator.condition:
            continue
        for phi in loop.exits[0][1].phis:
            carried = any(user in outer.header.phis for user in phi.users) and len(phi.operands) == 1
            if (
                carried
                and phi.type.is_pointer
                and (cursor := induction.affine(phi.operands[0]))
                and cursor.stride
            ):
                # Such a count is exact, so the guard's conditions are not needed.
                distance = guard.builder.mul(guard.last_iteration(exit_), cursor.stride)
                phi.replace(guard.builder.offset(guard.pointer(cursor.start), distance))
                changed = True
    if changed:
        function.run_passes("instsimplify,adce,loop-mssa(licm)")


def cut_after_prefix(loop: Loop) -> Block:
    """Returns the prefix's last block. The loops have to be found anew."""
    end = end_of_prefix(loop)
    last = end.block
    split_block(end, "lockstep.rest")
    return last


def plan(loop: Loop, lanes: int, last: Block | None = None) -> Lockstep:
    """Plans the steps of the whole loop, or of the prefix that ends with `last`. Raises NoLockstep."""
    if not vector_bytes(loop.function):
        raise NoLockstep("the build's flags allow no vector instructions")
    if len(loop.instructions) > LARGEST_LOOP:
        raise NoLockstep("it is too large")
    iterations = loop.iterations
    choices = [tuple(b for b in loop.blocks if loop.count(b) < s * iterations) for s in _RARE_SHARES]
    if last:
        return plan_prefix(loop, lanes, choices[0], last)
    *earlier, widest = dict.fromkeys(choices)
    for rare in earlier:
        with suppress(NoLockstep):
            return plan_lockstep(loop, lanes, rare)
    return plan_lockstep(loop, lanes, widest)
