"""Gathers a loop's steady instructions into chains that can be skipped as a whole, and finds what spoils them.

A chain's inputs are of three kinds. Those from outside the loop never change. Memory that the chain reads is
written only by *spoilers*, which are rare, and by *suspects*, whose whole reach a guard can test. Every other
input is *watched*: computed as before, and compared with what it was when the chain last ran.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from hotpave.analysis.aliasing import may_access_errno
from hotpave.analysis.effects import (
    is_function_of_inputs,
    is_speculatable,
    may_not_return,
    may_read,
    may_write,
    only_sets_errno,
)
from hotpave.analysis.footprints import Reach, footprints, likeliest_exit, reach
from hotpave.analysis.induction import Induction
from hotpave.analysis.loops import Loop
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Block, Call, Instruction, Value
from hotpave.passes.speculative_licm.steadiness import Steadiness

_CYCLES = (
    dict.fromkeys(("udiv", "sdiv", "urem", "srem", "fdiv"), 8)
    | dict.fromkeys(("getelementptr", "zext", "trunc", "bitcast", "freeze", "ptrtoint", "icmp", "phi"), 0)
    | {"frem": 30}
)
_CALL_CYCLES = 30
_CHEAP_INTRINSICS = ("abs", "fabs", "smax", "smin", "umax", "umin", "fmuladd", "fshl", "fshr", "bswap")
_TEST_CYCLES = 2


@dataclass(frozen=True)
class Chain:
    instructions: list[Instruction]
    """The chain's instructions: some of one block's, in its order, or all of an inner loop's."""
    followers: list[Instruction]
    """The instructions that stand among the chain's but need their results."""
    place: Instruction | Loop
    """The instruction until which all of these can wait, or the inner loop."""
    runs: float
    cycles: float
    invariants: frozenset[Value]
    spoilers: list[Instruction]
    suspects: dict[Reach, list[Instruction]]
    """The reach of each suspect, with the chain's loads that it may overwrite."""
    watches_errno: bool

    @property
    def watched(self) -> list[Value]:
        return _watched(self.instructions, self.invariants)

    @property
    def gain(self) -> float:
        """The cycles saved each time that it is skipped."""
        return self.cycles - _TEST_CYCLES * (1 + len(self.watched) + self.watches_errno)

    @property
    def is_secret(self) -> bool:
        return any(is_secret(value) for value in self.watched)


class ChainFinder:
    def __init__(self, steadiness: Steadiness) -> None:
        self._steadiness = steadiness
        self._loop = steadiness.loop
        self._induction = Induction(self._loop, assume=True)
        self.exit = likeliest_exit(self._loop, self._induction)

    def chains(self) -> list[Chain]:
        """The chains that save something, in the blocks that run at least once each time the loop does."""
        blocks = [block for block in self._loop.blocks if self._loop.count(block) >= self._loop.visits * 0.99]
        whole = [inner for inner in self._steadiness.inner_loops if self._can_skip_loop(inner)]
        blocks = [block for block in blocks if not any(block in inner for inner in whole)]
        chains = [chain for block in blocks for chain in self._gather(block)]
        chains += (self._chain(inner.instructions, [], inner) for inner in whole)
        chains = [chain for chain in chains if chain.gain > 0]
        # Skipping an inner loop would also skip the place at which one of its calls clears a flag.
        spoilers = {spoiler for chain in chains for spoiler in chain.spoilers}
        return [c for c in chains if not isinstance(c.place, Loop) or spoilers.isdisjoint(c.instructions)]

    def _can_skip_loop(self, inner: Loop) -> bool:
        watched = _watched(inner.instructions, self._invariants(inner.instructions))
        return all(map(self._can_compare, watched))

    def _gather(self, block: Block) -> Iterator[Chain]:
        """Yields a block's chains.

        Steady instructions only ever move down, so none runs where the original would not have run it.
        """
        members: list[Instruction] = []
        followers: list[Instruction] = []
        for instruction in [*block.body, block.terminator]:
            joins = self._can_skip(instruction)
            if members and _ends_chain(instruction, joins, members, followers):
                yield self._chain(self._worthwhile(members), followers, instruction)
                members, followers = [], []
            if joins:
                members.append(instruction)
            elif any(each in members or each in followers for each in instruction.operands):
                followers.append(instruction)

    def _can_skip(self, instruction: Instruction) -> bool:
        steadiness = self._steadiness
        if instruction not in steadiness or not is_function_of_inputs(instruction):
            return False
        if not all(each in steadiness and self._can_compare(each) for each in instruction.operands):
            return False
        frequent = steadiness.frequent(steadiness.clobberers(instruction), instruction.block)
        return not frequent or (instruction.opcode == "load" and all(map(self._reach, frequent)))

    def _can_compare(self, value: Value) -> bool:
        return (
            value not in self._loop or value.type.is_pointer or value.type.scalar.kind in ("integer", "float")
        )

    def _reach(self, writer: Instruction) -> Reach | None:
        written = [each for each in footprints(writer) if each.writes]
        return reach(written[0], self._induction, counted=bool(self.exit)) if written else None

    def _invariants(self, members: list[Instruction]) -> frozenset[Value]:
        return frozenset(each for member in members for each in member.operands if each not in self._loop)

    def _worthwhile(self, members: list[Instruction]) -> list[Instruction]:
        """Leaves out the parts that cost less than watching their inputs."""
        if any(map(may_not_return, members)):
            # What is left out stays behind, and so would run before that call.
            return members
        invariants = self._invariants(members)
        worthwhile = {
            each
            for part in _connected(members)
            if _cycles(part) > _TEST_CYCLES * len(_watched(part, invariants))
            or any(map(only_sets_errno, part))
            for each in part
        }
        return [each for each in members if each in worthwhile]

    def _chain(
        self, members: list[Instruction], followers: list[Instruction], place: Instruction | Loop
    ) -> Chain:
        steadiness, cycles = self._steadiness, float(_cycles(members))
        if isinstance(place, Loop):
            block, runs, cycles = place.entries[0], place.visits, cycles * max(place.trips, 2)
        else:
            block, runs = place.block, self._loop.count(place.block)
        spoilers: list[Instruction] = []
        suspects: dict[Reach, list[Instruction]] = {}
        for member in members:
            clobberers = steadiness.clobberers(member)
            frequent = steadiness.frequent(clobberers, block)
            for writer in clobberers:
                if writer in frequent and (reached := self._reach(writer)):
                    suspects.setdefault(reached, []).append(member)
                elif writer not in spoilers:
                    spoilers.append(writer)
        others = [each for each in steadiness.writers if each not in members and each not in spoilers]
        watches_errno = any(map(only_sets_errno, members)) and any(map(may_access_errno, others))
        return Chain(
            members,
            followers,
            place,
            runs,
            cycles,
            self._invariants(members),
            spoilers,
            suspects,
            watches_errno,
        )


def _watched(members: list[Instruction], invariants: frozenset[Value]) -> list[Value]:
    inputs = dict.fromkeys(operand for member in members for operand in member.operands)
    return [
        each
        for each in inputs
        if each not in invariants and each not in members and not isinstance(each, Block)
    ]


def _ends_chain(
    instruction: Instruction, joins: bool, members: list[Instruction], followers: list[Instruction]
) -> bool:
    if joins:
        # It would overtake the followers.
        return any(each in instruction.operands or _conflict(instruction, each) for each in followers)
    if instruction.is_terminator or may_write(instruction) or may_not_return(instruction):
        return True
    # It would overtake the members.
    return any(_conflict(member, instruction) for member in members)


def _conflict(member: Instruction, other: Instruction) -> bool:
    if may_not_return(member):
        return not is_speculatable(other)
    return only_sets_errno(member) and may_read(other) and may_access_errno(other)


def _connected(members: list[Instruction]) -> list[list[Instruction]]:
    """Splits instructions into groups that use none of one another's results."""
    parts: list[list[Instruction]] = []
    for member in members:
        operands = set(member.operands)
        feeding = [part for part in parts if not operands.isdisjoint(part)]
        parts = [part for part in parts if operands.isdisjoint(part)]
        parts.append([*(each for part in feeding for each in part), member])
    return parts


def _cycles(instructions: list[Instruction]) -> int:
    def cycles(instruction: Instruction) -> int:
        if not isinstance(instruction, Call):
            return _CYCLES.get(instruction.opcode, 1)
        if instruction.intrinsic in _CHEAP_INTRINSICS:
            return 1
        return _CYCLES["fdiv"] if instruction.intrinsic else _CALL_CYCLES

    return sum(map(cycles, instructions))
