"""Scans: loops that walk along arrays until a test of the elements fails or a count runs out.

An iteration that stays in such a loop changes only counters, and perhaps stores one element. So if the tests of
many iterations are computed at once, those that stay can be skipped, and the original does the one that leaves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

from hotpave.analysis.bundles import (
    Bundle,
    Bundler,
    Carried,
    Elements,
    Operation,
    Outcome,
    Scalars,
    elements_of,
    is_movable,
)
from hotpave.analysis.effects import has_side_effects
from hotpave.analysis.exit_runs import MOST_GROUPS, Test, is_two_way, tests_of
from hotpave.analysis.induction import CountedExit, Induction
from hotpave.analysis.linear import Linear
from hotpave.analysis.loops import Loop
from hotpave.analysis.streams import Position, stride
from hotpave.ir import Block, Instruction, Phi, Value

_MOST_BLOCKS = 40
_MOST_CASES = 16


class NoScan(Exception):
    """Says why a loop that tests array elements cannot be widened."""


@dataclass(frozen=True)
class Stepping:
    step: Linear


@dataclass(frozen=True)
class Lagging:
    """A variable that holds what a counter was in the iteration before."""

    counter: Value
    step: Linear


Variable = Stepping | Lagging | Carried


@dataclass(frozen=True)
class Output:
    store: Instruction
    position: Position
    step: int
    value: Bundle


@dataclass(frozen=True)
class Scan:
    loop: Loop
    passing: Bundle
    """True in the lanes that pass the tests of the data."""
    counts: list[CountedExit]
    variables: dict[Phi, Variable]
    output: Output | None
    unrolled: int = 1
    """How many lanes one iteration covers."""
    tests: Sequence[Test] = field(default=())
    """The test of each of those lanes, if there are several and each has just one."""

    @cached_property
    def elements(self) -> list[Elements]:
        carried = (each for each in self.variables.values() if isinstance(each, Carried))
        return elements_of([self.passing, *carried, *([self.output.value] if self.output else [])])

    @property
    def element_size(self) -> int:
        return max(abs(each.step) for each in self.elements)


class Scanner(Bundler):
    def __init__(self, loop: Loop) -> None:
        super().__init__()
        self.loop = loop
        self.induction = Induction(loop)
        self._reached: dict[Block, Bundle] = {}
        self._true = Scalars((loop.header.context.i1.constant(1),))

    def is_known(self, value: Value) -> bool:
        return value not in self.loop

    def step(self, loads: Sequence[Instruction], apart: int | None) -> int | None:
        moves = stride(self.induction, self.position(loads[0]))
        if not moves or apart is None:
            return moves[0] if moves else None
        return apart if moves[0] == apart * len(loads) else None

    def join(self, phi: Phi) -> Bundle | None:
        if phi.block is self.loop.header:
            following = self._following(phi)
            bundle = self.bundle([following]) if following else None
            return Carried(phi, bundle) if bundle else None
        (first, _), *others = phi.incoming
        chosen = self._required([first])
        for value, source in others:
            came = self._all([self._reach(source), self._edge(source, phi.block)])
            chosen = Operation("select", (came, self._required([value]), chosen), phi.type)
        return chosen

    @cached_property
    def counts(self) -> list[CountedExit]:
        return self.induction.counted_exits()

    def looks_like_scan(self) -> bool:
        """Whether it reads consecutive elements and has an exit other than a count."""
        loop = self.loop
        if not loop.is_innermost or len(loop.blocks) > _MOST_BLOCKS:
            return False
        branches = [block for block, _ in loop.exits if block.terminator.opcode in ("br", "switch")]
        if not any(not is_two_way(block) or self.data_tests(block) for block in branches):
            return False
        loads = (each for each in loop.instructions if each.opcode == "load" and is_movable(each))
        return any(self.step([load], None) for load in loads)

    def scan(self) -> Scan:
        """Raises NoScan."""
        loop, order = self.loop, self.loop.cfg.order
        for block in loop.blocks:
            inside = [to for to in block.successors if to in loop and to is not loop.header]
            if block.terminator.opcode not in ("br", "switch") or any(
                order[to] <= order[block] for to in inside
            ):
                raise NoScan("its control flow is too irregular")
        output = self._output()
        unrolled = None if output else self._unrolled()
        variables = {phi: self._variable(phi, may_carry=not unrolled) for phi in loop.header.phis}
        if unrolled:
            groups, tests = unrolled
            own = tests if len(groups) == 1 else ()
            return Scan(loop, self._all(groups), self.counts, variables, None, len(tests) // len(groups), own)
        exiting = dict.fromkeys(block for block, _ in loop.exits)
        passing = self._all(
            self._any([self._stays(block), self._not(self._reach(block))]) for block in exiting
        )
        if not elements_of([passing]):
            raise NoScan("its exits do not depend on the elements that it reads")
        return Scan(loop, passing, self.counts, variables, output)

    # What an iteration changes

    def _output(self) -> Output | None:
        effects = [each for each in self.loop.instructions if has_side_effects(each)]
        if not effects:
            return None
        store = effects[0]
        if any(each.opcode != "store" or not is_movable(each) for each in effects):
            raise NoScan("it makes a call, or a volatile or atomic access")
        step = self.step([store], None)
        every_time = len(effects) == 1 and self.loop.runs_every_iteration(store.block)
        if not step or not every_time or abs(step) != store.accessed_type.size:
            raise NoScan("it stores something other than the next element of one array")
        return Output(store, self.position(store), step, self._required(store.operands[:1]))

    def _following(self, phi: Phi) -> Value | None:
        values = [value for value, block in phi.incoming if block in self.loop]
        return values[0] if len(set(values)) == 1 else None

    def _variable(self, phi: Phi, *, may_carry: bool) -> Variable:
        if evolution := self.induction.modular(phi):
            return Stepping(evolution.step)
        following = self._following(phi)
        if following and (evolution := self.induction.modular(following)):
            return Lagging(following, evolution.step)
        if may_carry and isinstance(carried := self.bundle([phi]), Carried):
            return carried
        raise NoScan("it computes something besides its position, such as a sum")

    # When an iteration stays in the loop

    def data_tests(self, block: Block) -> list[Test]:
        stay = next(each for each in block.successors if each in self.loop)
        counted = [count.test for count in self.counts if count.block is block]
        return [test for test in tests_of(block, stay) if test.outcome.condition not in counted]

    def _unrolled(self) -> tuple[list[Bundle], list[Test]] | None:
        exiting = list(dict.fromkeys(block for block, _ in self.loop.exits))
        if not all(is_two_way(block) and self.loop.runs_every_iteration(block) for block in exiting):
            return None
        tests = [test for block in exiting for test in self.data_tests(block)]
        for period in range(1, min(MOST_GROUPS, len(tests) // 2) + 1):
            groups = [
                self.passing([test.outcome for test in tests[index::period]]) for index in range(period)
            ]
            if len(tests) % period == 0 and all(group and elements_of([group]) for group in groups):
                return list(filter(None, groups)), tests
        return None

    def _stays(self, block: Block) -> Bundle:
        if is_two_way(block):
            return self._all(self._holds(test.outcome) for test in self.data_tests(block))
        return self._cases(block, [to for to in block.successors if to in self.loop])

    def _reach(self, block: Block) -> Bundle:
        """True where an iteration comes to the block. Anything, where it has left the loop before."""
        if self.loop.runs_every_iteration(block):
            return self._true
        if block not in self._reached:
            sources = self.loop.cfg.predecessors[block]
            self._reached[block] = self._any(
                self._all([self._reach(s), self._edge(s, block)]) for s in sources
            )
        return self._reached[block]

    def _edge(self, source: Block, target: Block) -> Bundle:
        if sum(to in self.loop for to in source.successors) == 1:
            return self._true
        if is_two_way(source):
            return self._all(self._holds(test.outcome) for test in tests_of(source, target))
        return self._cases(source, [target])

    def _cases(self, source: Block, targets: list[Block]) -> Bundle:
        switch = source.terminator
        by_default = switch.successors[0] in targets
        cases = [case for case, to in switch.cases if (to in targets) != by_default]
        if len(cases) > _MOST_CASES:
            raise NoScan("it tells too many values apart")
        value, boolean = self._required(switch.operands[:1]), source.context.i1
        matches = self._any(Operation("icmp", (value, Scalars((case,))), boolean, "eq") for case in cases)
        return self._not(matches) if by_default else matches

    def _holds(self, outcome: Outcome) -> Bundle:
        return self._or_refuse(self.passing([outcome]))

    def _required(self, values: Sequence[Value]) -> Bundle:
        return self._or_refuse(self.bundle(values))

    @staticmethod
    def _or_refuse(bundle: Bundle | None) -> Bundle:
        if not bundle:
            raise NoScan("it uses more than simple arithmetic on consecutive elements, such as a table")
        return bundle

    def _not(self, bundle: Bundle) -> Bundle:
        return Operation("not", (bundle,), self.loop.header.context.i1)

    def _all(self, bundles: Iterable[Bundle]) -> Bundle:
        own = [each for each in bundles if each is not self._true] or [self._true]
        return reduce(lambda left, right: Operation("and", (left, right), self.loop.header.context.i1), own)

    def _any(self, bundles: Iterable[Bundle]) -> Bundle:
        own = [each for each in bundles if not self._is_false(each)] or [self._not(self._true)]
        return reduce(lambda left, right: Operation("or", (left, right), self.loop.header.context.i1), own)

    def _is_false(self, bundle: Bundle) -> bool:
        return isinstance(bundle, Operation) and bundle.name == "not" and bundle.operands[0] is self._true
