"""Runs of exits: tests in a row, each of which leaves the trace when it fails, with no store between them.

In a run of neighbours, the tests take turns among a few groups, and those of a group test consecutive elements
alike. Any other run is mixed. A run begins at the branch that ends its head.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from hotpave.analysis.aliasing import is_dereferenceable
from hotpave.analysis.bundles import Bundle, Bundler, Outcome, elements_of
from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.effects import has_side_effects, is_barrier, is_movable, is_speculatable
from hotpave.analysis.induction import conjuncts
from hotpave.analysis.linear import Linear
from hotpave.analysis.secrecy import is_secret
from hotpave.analysis.streams import Position, Window, no_wrap
from hotpave.ir import Block, Instruction, Value
from hotpave.passes.scan.exit_merging import Edge, ExitMerger

MOST_GROUPS = 3
_MOST_BYTES = 32
_MOST_MIXED_BRANCHES = 4
_MOST_EARLY_INSTRUCTIONS = 16
_LOOK_BACK = 4


@dataclass(frozen=True)
class Test:
    """One test of a run: the trace goes on from `block` to `stay` only with this outcome."""

    block: Block
    stay: Block
    outcome: Outcome

    @property
    def exit(self) -> Edge:
        return self.block, next(each for each in self.block.successors if each is not self.stay)


@dataclass(frozen=True)
class Run:
    tests: Sequence[Test]
    groups: Sequence[Bundle] = ()
    """The groups of a run of neighbours, true in the lanes that pass. Group g has every len(groups)-th test."""
    early: Sequence[Instruction] = ()
    """The instructions that must run early for the tests of a mixed run, in order."""

    @property
    def blocks(self) -> list[Block]:
        return list(dict.fromkeys(test.block for test in self.tests))

    @property
    def lanes(self) -> int:
        return 1 << ((len(self.tests) - 1) // len(self.groups)).bit_length()

    def group(self, index: int) -> Sequence[Test]:
        return self.tests[index :: len(self.groups)]


def tests_of(block: Block, stay: Block) -> list[Test]:
    branch = block.terminator
    return [
        Test(block, stay, Outcome(*each))
        for each in conjuncts(branch.operands[0], branch.successors[0] is stay)
    ]


def may_reveal_secret(tests: Sequence[Test]) -> bool:
    """Whether finding the test that fails would tell more of a secret than the original's branches do."""
    branches = (tests_of(*step) for step in dict.fromkeys((test.block, test.stay) for test in tests))
    return any(is_secret(test.outcome.condition) for own in branches if len(own) > 1 for test in own)


def is_two_way(block: Block) -> bool:
    return block.terminator.opcode == "br" and len(block.successors) == 2


class Head(Bundler):
    """Finds the runs that begin in one block."""

    def __init__(self, cfg: ControlFlow, block: Block) -> None:
        super().__init__()
        self.cfg = cfg
        self.block = block

    def is_known(self, value: Value) -> bool:
        return not isinstance(value, Instruction) or self.cfg.dominates(value.block, self.block)

    def is_fresh(self, load: Instruction) -> bool:
        return not self.is_known(load) or load in self._since_last_write

    def step(self, loads: Sequence[Instruction], apart: int | None) -> int | None:
        return apart if all(map(self.is_fresh, loads)) else None

    @cached_property
    def merger(self) -> ExitMerger:
        return ExitMerger(self.cfg, self.block, self.is_fresh)

    @cached_property
    def _history(self) -> list[Instruction]:
        """What has certainly run since the last call that might have unmapped memory, the latest first."""
        blocks = [self.block]
        while len(blocks) < _LOOK_BACK and len(before := self.cfg.predecessors[blocks[-1]]) == 1:
            blocks += before
        latest_first = (each for block in blocks for each in reversed(block.instructions))
        return list(takewhile(lambda each: not is_barrier(each), latest_first))

    @cached_property
    def _since_last_write(self) -> set[Instruction]:
        return set(takewhile(lambda each: not has_side_effects(each), self._history))

    def _continues(self, block: Block) -> bool:
        alone = len(self.cfg.predecessors[block]) == 1 and not block.address_is_taken
        return alone and is_two_way(block) and not any(map(has_side_effects, block))

    # Neighbours

    def neighbours(self) -> Run | None:
        best = None
        for period in range(1, MOST_GROUPS + 1):
            for tests in self._traces([], self.block, period):
                if len(tests) >= 2 * period and len(tests) > (len(best.tests) if best else 0):
                    groups = [self._group(tests[index::period]) for index in range(period)]
                    best = Run(tests, list(filter(None, groups)))
        return best

    def _traces(self, tests: list[Test], block: Block, period: int) -> Iterator[list[Test]]:
        """Yields the runs that continue these tests.

        Only the last branch may have further conditions: an exit that they caused would come first.
        """
        for stay in block.successors:
            longer, own = list(tests), tests_of(block, stay)
            for test in own:
                earlier = longer[len(longer) % period :: period]
                if not earlier or self._group([*earlier, test]):
                    longer.append(test)
            if len(longer) > len(tests):
                yield longer
            if len(longer) == len(tests) + len(own) and self._continues(stay):
                yield from self._traces(longer, stay, period)

    def _group(self, tests: Sequence[Test]) -> Bundle | None:
        bundle = self.passing([test.outcome for test in tests])
        sizes = [abs(elements.step) for elements in elements_of([bundle])] if bundle else []
        return bundle if sizes and max(sizes) * len(tests) <= _MOST_BYTES else None

    # Mixed runs

    def mixed(self) -> Run | None:
        """Follows the branches for as long as they share an exit or mostly go on."""
        runs = [self._mixed(stay) for stay in self.block.successors if self._continues(stay)]
        return max(filter(None, runs), key=lambda run: share(self.block, run.tests[0].stay), default=None)

    def _mixed(self, block: Block) -> Run | None:
        tests, run = tests_of(self.block, block), None
        leave = tests[0].exit[1]
        while self._continues(block) and (not run or len(run.blocks) < _MOST_MIXED_BRANCHES):
            stay = max(block.successors, key=lambda to: (to is not leave, share(block, to)))
            tests = tests + tests_of(block, stay)
            early: dict[Instruction, None] = {}
            if not all(self._can_run_early(test.outcome.condition, early) for test in tests):
                break
            longer = Run(tests, early=list(early))
            if self.windows(longer) is None:
                break
            run, block = longer, stay
        return run

    def _can_run_early(self, value: Value, early: dict[Instruction, None], depth: int = 0) -> bool:
        if not isinstance(value, Instruction) or self.is_known(value) or value in early:
            return True
        if value.opcode == "load":
            possible = is_movable(value)
        else:
            possible = is_speculatable(value) and depth < _MOST_EARLY_INSTRUCTIONS
            possible = possible and all(
                self._can_run_early(each, early, depth + 1) for each in value.operands
            )
        early[value] = None
        return possible and len(early) <= _MOST_EARLY_INSTRUCTIONS

    # Windows

    def fixed_address(self, load: Instruction) -> Linear | None:
        """A load's address, if that can be read without a guard."""
        return self.forms.exact(load.address) if is_dereferenceable(load.address, load.type.size) else None

    def windows(self, run: Run) -> list[Window] | None:
        """The windows that a run reads through, or None if the original has not just read near one of its loads."""
        reads: dict[object, list[tuple[range, Sequence[Position]]]] = {}
        for elements in elements_of(run.groups):
            reads.setdefault(elements.positions[0].stream, []).append(
                (elements.extent(run.lanes), elements.positions)
            )
        for load in run.early:
            if load.opcode == "load" and not self.fixed_address(load):
                at = self.position(load)
                reads.setdefault(at.stream, []).append((range(at.offset, at.offset + load.type.size), [at]))
        windows = [self._window(stream, each) for stream, each in reads.items()]
        return list(filter(None, windows)) if all(windows) else None

    def _window(self, stream: object, reads: list[tuple[range, Sequence[Position]]]) -> Window | None:
        low, high = min(extent.start for extent, _ in reads), max(extent.stop for extent, _ in reads)
        members = [position for _, positions in reads for position in positions]
        windows = []
        for anchor in filter(is_movable, self._history):
            if (at := self.position(anchor)).stream == stream:
                ends = min(low - at.offset, 0), max(high - at.offset, 1)
                windows.append(Window(anchor, at, *ends, no_wrap(at, members, {})))
        best = min(windows, key=lambda window: window.high - window.low, default=None)
        return best if best and best.fits(self.cfg.function) else None


def share(block: Block, successor: Block) -> float:
    weights = block.terminator.weights or [1, 1]
    return weights[block.terminator.successors.index(successor)] / (sum(weights) or 1)
