"""The iterations of an innermost loop as lanes: what each computes, which blocks it reaches, and whether it stays."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce

from hotpave.analysis.aliasing import may_clobber
from hotpave.analysis.bundles import Bundle, Bundler, Carried, Operation, Outcome, Scalars
from hotpave.analysis.effects import has_side_effects, is_movable, is_speculatable
from hotpave.analysis.induction import CountedExit, Induction
from hotpave.analysis.loops import Loop
from hotpave.analysis.streams import stride
from hotpave.analysis.tables import as_lookup
from hotpave.ir import Block, Instruction, Phi, Value
from hotpave.passes.definition import Refusal
from hotpave.passes.scan.exit_runs import Test, is_two_way, tests_of

NOT_LANEWISE = "it uses more than arithmetic on consecutive elements and tests of bytes in tables"


class ScanFlow(Bundler):
    def __init__(self, loop: Loop) -> None:
        super().__init__()
        self.loop = loop
        self.induction = Induction(loop, is_invariant=self.is_known)
        self._reached: dict[Block, Bundle] = {}
        self._true = Scalars((loop.header.context.i1.constant(1),))

    def is_known(self, value: Value) -> bool:
        return value not in self.loop or value in self.steady

    @cached_property
    def effects(self) -> list[Instruction]:
        return [each for each in self.loop.instructions if has_side_effects(each)]

    @cached_property
    def steady(self) -> set[Value]:
        """What every iteration loads or computes anew with the same result. After the first, it is known."""
        found: set[Value] = set()
        for each in (
            each for block in filter(self.loop.runs_every_iteration, self.loop.blocks) for each in block
        ):
            if all(operand not in self.loop or operand in found for operand in each.operands):
                is_load = each.opcode == "load" and each.is_plain_access
                if is_speculatable(each) or (is_load and not any(may_clobber(e, each) for e in self.effects)):
                    found.add(each)
        return found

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

    def lookup(self, loads: Sequence[Instruction]) -> Bundle | None:
        found = [
            as_lookup(self.forms.exact(load.address), load.type, lambda value: not self.is_known(value))
            for load in filter(is_movable, loads)
        ]
        tables = {each[0] for each in found if each}
        if len(found) < len(loads) or not all(found) or len(tables) > 1:
            return None
        index = self.bundle([each[1] for each in found if each])
        return (
            Operation("lookup", (index,), loads[0].type, table=tables.pop(), load=loads[0]) if index else None
        )

    @cached_property
    def counts(self) -> list[CountedExit]:
        return self.induction.counted_exits()

    def _following(self, phi: Phi) -> Value | None:
        values = [value for value, block in phi.incoming if block in self.loop]
        return values[0] if len(set(values)) == 1 else None

    def data_tests(self, block: Block) -> list[Test]:
        stay = next(each for each in block.successors if each in self.loop)
        counted = [count.test for count in self.counts if count.block is block]
        return [test for test in tests_of(block, stay) if test.outcome.condition not in counted]

    def staying(self) -> Bundle:
        """The bundle that is true in the lanes that no test of the data makes leave."""
        exiting = dict.fromkeys(block for block, _ in self.loop.exits)
        return self._all(self._any([self._stays(block), self._not(self._reach(block))]) for block in exiting)

    def _stays(self, block: Block) -> Bundle:
        if is_two_way(block):
            return self._all(self._holds(test.outcome) for test in self.data_tests(block))
        return self._or_refuse(self._cases([block], self.loop.blocks))

    def _reach(self, block: Block) -> Bundle:
        """The bundle that is true where an iteration comes to the block. It is anything once the loop was left."""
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
        return self._or_refuse(self._cases([source], [target]))

    def _cases(self, sources: Sequence[Block], targets: Sequence[Block]) -> Bundle | None:
        """The bundle that is true where the sources' switches lead to a target, if all do so for the same values."""
        switches, choices = [source.terminator for source in sources], set()
        for switch in switches:
            by_default = switch.successors[0] in targets
            cases = frozenset(
                case.unsigned or 0 for case, to in switch.cases if (to in targets) != by_default
            )
            choices.add((by_default, cases))
        if len(choices) > 1 or not (value := self.bundle([switch.operands[0] for switch in switches])):
            return None
        matches = Operation("member", (value,), sources[0].context.i1, members=cases)
        return self._not(matches) if by_default else matches

    def _holds(self, outcome: Outcome) -> Bundle:
        return self._or_refuse(self.passing([outcome]))

    def _required(self, values: Sequence[Value]) -> Bundle:
        return self._or_refuse(self.bundle(values))

    @staticmethod
    def _or_refuse(bundle: Bundle | None) -> Bundle:
        if not bundle:
            raise Refusal(NOT_LANEWISE)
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
