"""Av sets: the instructions that can be moved up to a point, in the form that they take there.

    av(block) = moveup(own instructions, and the union of av(successor) over its edges)

Each expression links to those that it came from in the successors' sets. This history tells code motion
which paths to follow, and undoes substitution and predication on the way down.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from hotpave.schedule.coverage import is_covered, on_every_path
from hotpave.schedule.flow import Block, Node
from hotpave.schedule.machine import Guard, Instruction, Kind, Machine, Registers, share_memory, union
from hotpave.schedule.model import Transformation
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy

WINDOW = 48  # instructions of one block that are looked at
HORIZON = 32  # instructions below the fence's block, after which no further block is
LEAST_ODDS = 0.03
KEPT = 24  # expressions that a block passes on


@dataclass(eq=False, slots=True)
class Expression:
    instruction: Instruction
    blocked: Registers  # its result cannot go there: the way up touches them, or they are live beside it
    original: Node  # the likeliest, if there are several
    priority: float
    usefulness: float = 1.0  # the probability that control reaches an original
    runs: float = 0.0  # how often the originals run
    below: tuple[tuple[int, "Expression"], ...] = ()  # by edge; empty if the original is in this block
    next_iteration: bool = False

    @property
    def needs_renaming(self) -> bool:
        return bool(self.instruction.target & self.blocked)


AvSet = dict[Instruction, Expression]


@lru_cache(maxsize=1 << 18)
def move_up(machine: Machine, instruction: Instruction, above: Instruction) -> Instruction | None:
    """The form that `instruction` takes above the other, leaving aside where its result may go."""
    if above.kind not in (Kind.PLAIN, Kind.BRANCH) and not instruction.harmless:
        return None
    form: Instruction | None = instruction
    if needed := instruction.reads & above.defs:
        steps = [step for step in above.steps if step.result & needed]
        if needed & ~union(step.result for step in steps):
            return None
        if any(step.amount for step in steps):
            form = machine.displaced(instruction, steps[0])
        else:
            form = machine.rewritten(instruction, {}, {step.result: step.source for step in steps})
    return None if form is None or share_memory(above, form) else form


class _Passed:
    """The instructions between a point and what is being moved up to it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.instructions: list[Instruction] = []
        self.defs = self.touched = 0
        self.computed = 0  # registers whose last definition cannot be substituted
        self.has_loads = self.has_stores = False

    def add(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        self.defs |= instruction.defs
        self.touched |= instruction.defs | instruction.uses
        self.computed |= instruction.defs
        for step in instruction.steps:
            self.computed &= ~step.result
        if instruction.access:
            self.has_loads = True
            self.has_stores |= instruction.stores or instruction.access.ordered

    def lift(self, instruction: Instruction) -> Instruction | None:
        if instruction.reads & self.computed:
            return None
        form: Instruction | None = instruction
        unordered = instruction.harmless and not instruction.access
        if instruction.reads & self.defs or not (unordered or self._ignores_memory(instruction)):
            for above in reversed(self.instructions):
                form = move_up(self.machine, form, above)
                if form is None:
                    break
        return form

    def _ignores_memory(self, instruction: Instruction) -> bool:
        return not self.has_stores and (instruction.removable or not self.has_loads)


class AvSets:
    """Keeps the av set at the top of each block until a change below it makes it stale."""

    def __init__(self, region: Region, strategy: Strategy, pipelining: bool) -> None:
        self.region, self.strategy, self.pipelining = region, strategy, pipelining
        self.scheduled: set[Block] = set()
        self.pipelined: set[Node] = set()  # these have crossed the back edge in this pass
        self.lent: set[Block] = set()  # their branches share a packet with their predecessors'
        self._laps = int(region.header is not None)
        self._kept: dict[Block, AvSet] = {}
        self._near: set[Block] = set()
        self._fence: Block | None = None
        self._closed = 0  # the nodes of the fence's block that lie in finished packets
        self._random = Random(strategy.seed)
        self._noise: dict[Node, float] = {}
        self.renames = Transformation.RENAMING in strategy.allowed
        self._speculates = Transformation.SPECULATION in strategy.allowed
        self._predicates = Transformation.PREDICATION in strategy.allowed

    def at_fence(self, block: Block, closed: int, index: int) -> AvSet:
        """The av set before `block.nodes[index]`."""
        if block is not self._fence:
            self._move_horizon(block)
        elif self.pipelining and closed != self._closed:
            self.invalidate([block])
        self._fence, self._closed = block, closed
        return self._gather(block, block.nodes[index:], next_iteration=False, to_end=True)

    def _move_horizon(self, fence: Block) -> None:
        """Only blocks near the fence are looked at, so that a step's cost does not grow with the region."""
        near: set[Block] = set()
        waiting = deque([(fence, 0, 1.0)])
        while waiting:
            block, distance, odds = waiting.popleft()
            for successor, share in zip(block.successors, block.odds, strict=True):
                if successor not in near:
                    near.add(successor)
                    further = distance + len(successor.nodes)
                    if further < HORIZON and odds * share > LEAST_ODDS:
                        waiting.append((successor, further, odds * share))
        if self.pipelining:
            self._kept.clear()
        self.invalidate(each for block in near - self._near for each in block.predecessors)
        self._near = near

    def invalidate(self, blocks: Iterable[Block]) -> None:
        waiting = list(blocks)
        while waiting:
            block = waiting.pop()
            if self._kept.pop(block, None) is not None:
                waiting += block.predecessors

    def _at_top(self, block: Block, next_iteration: bool) -> AvSet:
        if block not in self._kept:
            at_fence = block is self._fence
            nodes = block.nodes[: self._closed] if at_fence else block.nodes
            found = self._gather(block, nodes, next_iteration, to_end=not at_fence)
            if len(found) > KEPT:
                best = sorted(found.values(), key=lambda each: -each.priority * each.usefulness)
                found = {each.instruction: each for each in best[:KEPT]}
            self._kept[block] = found
        return self._kept[block]

    def _over_edge(self, block: Block, successor: Block, next_iteration: bool) -> AvSet:
        """In this iteration only unscheduled blocks are open, and in the next only scheduled ones."""
        if successor is self.region.header:
            if not self.pipelining or next_iteration or block is self.region.preheader:
                return {}
            next_iteration = True
        behind = successor in self.scheduled or successor is self._fence
        if behind != next_iteration or successor in self.region.exits or successor not in self._near:
            return {}
        return self._at_top(successor, next_iteration)

    def _gather(self, block: Block, nodes: list[Node], next_iteration: bool, to_end: bool) -> AvSet:
        found: AvSet = {}
        passed = _Passed(self.region.machine)
        for node in nodes[:WINDOW]:
            instruction = node.instruction
            if instruction.kind in (Kind.BARRIER, Kind.SWITCH):
                return found
            if instruction.kind is Kind.PLAIN and node not in self.pipelined:
                form = passed.lift(instruction)
                if form and form not in found and self._has_place(form, passed.touched):
                    priority = self._priority(node, self._laps - next_iteration)
                    found[form] = Expression(
                        form, passed.touched, node, priority, 1.0, block.count, (), next_iteration
                    )
            passed.add(instruction)
        if to_end and len(nodes) <= WINDOW:
            for expression in self._at_bottom(block, next_iteration):
                form = passed.lift(expression.instruction)
                expression.blocked |= passed.touched
                if form and form not in found and self._has_place(form, expression.blocked):
                    expression.instruction = form
                    found[form] = expression
        return found

    def _has_place(self, instruction: Instruction, blocked: Registers) -> bool:
        renamable = instruction.target if self.renames and not instruction.is_copy else 0
        return not instruction.defs & ~renamable & blocked

    def _priority(self, node: Node, laps: int) -> float:
        graph, strategy = self.region.graph, self.strategy
        height = graph.height(node, laps)
        height += strategy.nearness * max(0.0, graph.floor(node.block, laps) - height)
        if strategy.noise and node not in self._noise:
            self._noise[node] = strategy.noise * self._random.random()
        return 1.0 + height + self._noise.get(node, 0.0)

    def _at_bottom(self, block: Block, next_iteration: bool) -> Iterator[Expression]:
        sets = [self._over_edge(block, successor, next_iteration) for successor in block.successors]
        if len(sets) == 1:
            yield from (_raised(each, 0, 1.0, each.instruction) for each in sets[0].values())
        elif branch := block.branch:
            before = on_every_path(block)
            for edge in sorted((0, 1), key=lambda edge: -block.odds[edge]):
                guard = Guard(branch.reads, edge == 0)
                for expression in sets[edge].values():
                    yield from self._over_branch(block, edge, guard, expression, sets[1 - edge], before)

    def _over_branch(
        self,
        block: Block,
        edge: int,
        guard: Guard,
        expression: Expression,
        other_side: AvSet,
        before: list[Instruction],
    ) -> Iterator[Expression]:
        """Unification, speculation and predication."""
        instruction, odds = expression.instruction, block.odds[edge]
        live_beside = block.successors[1 - edge].live_in
        raised = None
        if twin := other_side.get(instruction):
            raised = _raised(expression, edge, odds, instruction, twin.blocked)
            raised.below += ((1 - edge, twin),)
            raised.usefulness += (1 - odds) * twin.usefulness
            raised.runs += 0.0 if twin.original is expression.original else twin.runs
        elif self._speculates and instruction.guard != guard:
            if instruction.harmless:
                raised = _raised(expression, edge, odds, instruction, live_beside)
            elif instruction.loads and is_covered(instruction, before):
                raised = _raised(
                    expression, edge, odds, self.region.machine.speculative(instruction), live_beside
                )
        clashes = raised is None or instruction.defs & raised.blocked & ~expression.blocked
        if raised:
            yield raised
        wanted = clashes and self._predicates and not self.strategy.passes_up("predication", instruction)
        if wanted and instruction.guard in (None, guard):
            partial = instruction.partial or bool(instruction.defs & ~instruction.tied & live_beside)
            if form := self.region.machine.guarded(instruction, guard, partial):
                yield _raised(expression, edge, odds, form)


def _raised(old: Expression, edge: int, odds: float, form: Instruction, blocked: Registers = 0) -> Expression:
    return Expression(
        form,
        old.blocked | blocked,
        old.original,
        old.priority,
        old.usefulness * odds,
        old.runs,
        ((edge, old),),
        old.next_iteration,
    )
