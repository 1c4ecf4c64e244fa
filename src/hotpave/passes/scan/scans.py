"""Scans: loops that walk along arrays until a test of the elements fails or a count runs out.

An iteration that stays in such a loop changes only counters, and perhaps stores one element. So if the tests of
many iterations are computed at once, those that stay can be skipped, and the original does the one that leaves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hotpave.analysis.bundles import (
    Bundle,
    Carried,
    Elements,
    Operation,
    Outcome,
    elements_of,
    parts,
)
from hotpave.analysis.effects import is_movable
from hotpave.analysis.induction import CountedExit
from hotpave.analysis.linear import Linear, Term
from hotpave.analysis.loops import Loop
from hotpave.analysis.ranges import runs_of
from hotpave.analysis.secrecy import is_secret
from hotpave.analysis.streams import Position
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.definition import Refusal
from hotpave.passes.scan.byte_classes import ASCII, Classifier, Entries, LiveClass
from hotpave.passes.scan.exit_runs import MOST_GROUPS, Test, is_two_way
from hotpave.passes.scan.flow import NOT_LANEWISE, ScanFlow

_MOST_BLOCKS = 40
_MOST_RUNS = 40
_MOST_CHOICES = 4


@dataclass(frozen=True)
class Stepping:
    step: Linear
    provided: tuple[Outcome, ...] = ()
    """What must hold for it to take that step, as for a column that a newline resets. Else the original runs."""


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


class Mirror(NamedTuple):
    """A store that keeps a counter up to date in memory, as `parser->offset++` does."""

    store: Instruction
    step: Linear


@dataclass(frozen=True)
class Scan:
    loop: Loop
    passing: Bundle
    """The bundle that is true in the lanes that pass the tests of the data."""
    counts: list[CountedExit]
    variables: dict[Phi, Variable]
    output: Output | None
    mirrors: Sequence[Mirror]
    unrolled: int = 1
    """How many lanes one iteration covers."""
    tests: Sequence[Test] = field(default=())
    """The test of each of those lanes, if there are several and each has just one."""

    @property
    def bundles(self) -> list[Bundle]:
        carried = (each for each in self.variables.values() if isinstance(each, Carried))
        return [self.passing, *carried, *([self.output.value] if self.output else [])]

    @cached_property
    def elements(self) -> list[Elements]:
        return elements_of(self.bundles)

    @property
    def live_classes(self) -> list[LiveClass]:
        return [each for each in parts(self.bundles) if isinstance(each, LiveClass)]

    @property
    def tables(self) -> list[Entries]:
        return [entries for each in self.live_classes for entries in each.entries.values()]

    @property
    def element_size(self) -> int:
        return max(map(abs, self.steps))

    @property
    def steps(self) -> list[int]:
        return [each.step for each in self.elements] or ([self.output.step] if self.output else [])

    @property
    def only_stops_to_leave(self) -> bool:
        """Whether nothing is stored, and an iteration that does not pass is the last."""
        pauses = any(isinstance(each, Stepping) and each.provided for each in self.variables.values())
        return not (pauses or self.output or self.mirrors or self.live_classes)


class _UnrolledTests(NamedTuple):
    passing: Bundle
    factor: int
    tests: Sequence[Test]


class Scanner(ScanFlow):
    def looks_like_scan(self) -> bool:
        """Whether the loop reads consecutive elements and has an exit other than a count, or is a checked move."""
        loop = self.loop
        if not loop.is_innermost or len(loop.blocks) > _MOST_BLOCKS:
            return False
        branches = [block for block, _ in loop.exits if block.terminator.opcode in ("br", "switch")]
        if not any(not is_two_way(block) or self.data_tests(block) for block in branches):
            return self._is_checked_move()
        loads = (each for each in loop.instructions if each.opcode == "load" and is_movable(each))
        return any(self.step([load], None) for load in loads)

    def _is_checked_move(self) -> bool:
        """A copy or fill that LLVM does not vectorize, since it has several counts or keeps one in memory."""
        moving = [each for each in self.effects if each.opcode != "store" or not self.is_known(each.address)]
        if len(moving) != 1 or not is_movable(moving[0]) or not self.step(moving, None):
            return False
        return bool(self.counts) and len(self.counts) + len(self.effects) > 2

    def scan(self) -> Scan:
        """Describes the loop as a scan, or raises Refusal."""
        loop, order = self.loop, self.loop.cfg.order
        for block in loop.blocks:
            inside = [to for to in block.successors if to in loop and to is not loop.header]
            if block.terminator.opcode not in ("br", "switch") or any(
                order[to] <= order[block] for to in inside
            ):
                raise Refusal("its control flow is too irregular")
        scan = _with_classes(self._scan())
        operations = [each for each in parts(scan.bundles) if isinstance(each, Operation)]
        if any(each.table for each in operations):
            raise Refusal(NOT_LANEWISE)
        if any(len(runs_of(each.members)) > _MOST_RUNS for each in operations):
            raise Refusal("it tells too many values apart")
        if not elements_of([scan.passing]) and not self._is_checked_move():
            raise Refusal("its exits do not depend on the elements that it reads")
        return scan

    def _scan(self) -> Scan:
        loop = self.loop
        output, mirrors = self._stores()
        unrolled = None if self.effects else self._unrolled()
        variables = {phi: self._variable(phi, is_unrolled=bool(unrolled)) for phi in loop.header.phis}
        if unrolled:
            return Scan(
                loop, unrolled.passing, self.counts, variables, None, (), unrolled.factor, unrolled.tests
            )
        provisos = (
            proviso for each in variables.values() if isinstance(each, Stepping) for proviso in each.provided
        )
        passing = self._all([self.staying(), *map(self._holds, dict.fromkeys(provisos))])
        return Scan(loop, passing, self.counts, variables, output, mirrors)

    def _stores(self) -> tuple[Output | None, list[Mirror]]:
        if any(each.opcode != "store" or not is_movable(each) for each in self.effects):
            raise Refusal("it makes a call, or a volatile or atomic access")
        output, mirrors = None, []
        for store in self.effects:
            step, counter = self.step([store], None), self.induction.modular(store.operands[0])
            every_time = self.loop.runs_every_iteration(store.block)
            if every_time and counter and self.is_known(store.address):
                mirrors.append(Mirror(store, counter.step))
            elif every_time and step and abs(step) == store.accessed_type.size and not output:
                output = Output(store, self.position(store), step, self._required(store.operands[:1]))
            else:
                raise Refusal("it stores something other than a counter or the next element of one array")
        return output, mirrors

    def _variable(self, phi: Phi, *, is_unrolled: bool) -> Variable:
        if evolution := self.induction.modular(phi):
            return Stepping(evolution.step)
        following = self._following(phi)
        if following and (evolution := self.induction.modular(following)):
            return Lagging(following, evolution.step)
        if following and not is_unrolled:
            if isinstance(carried := self.bundle([phi]), Carried):
                return carried
            if stepping := self._usual_step(phi, following, _MOST_CHOICES):
                return stepping
        raise Refusal("it computes something besides its position, such as a sum")

    def _usual_step(self, phi: Phi, following: Value, choices: int) -> Stepping | None:
        """The step that a variable usually takes.

        LLVM writes `if (c == '\\n') line++, column = 0` with selects and with sums of conditions.
        """
        if not (phi.type.is_pointer or (phi.type.is_integer and phi.type.bits <= 64)):
            return None
        if choices and following.opcode == "select" and isinstance(following, Instruction):
            condition, weights = following.operands[0], following.weights or [0, 1]
            for holds in sorted((True, False), key=lambda holds: -weights[not holds]):
                arm = self._usual_step(phi, following.operands[2 - holds], choices - 1)
                if arm and not is_secret(condition):
                    return Stepping(arm.step, (Outcome(condition, holds), *arm.provided))
            return None
        change = self.forms.modular(following) - Linear({Term(phi): 1})
        if not all(term.value.type.bits == 1 and not is_secret(term.value) for term in change.terms):
            return None
        step, provided = change.constant, []
        for (condition, signed), factor in change.terms.items():
            holds = (
                isinstance(condition, Instruction)
                and condition.opcode == "icmp"
                and condition.predicate == "ne"
            )
            step += holds * (-factor if signed else factor)
            provided.append(Outcome(condition, holds))
        return Stepping(Linear() + step, tuple(provided))

    def _unrolled(self) -> _UnrolledTests | None:
        exiting = list(dict.fromkeys(block for block, _ in self.loop.exits))
        if not all(map(self.loop.runs_every_iteration, exiting)):
            return None
        tests = [test for block in filter(is_two_way, exiting) for test in self.data_tests(block)]
        if switches := [block for block in exiting if not is_two_way(block)]:
            passing = self._cases(switches, self.loop.blocks) if len(switches) > 1 and not tests else None
            return _UnrolledTests(passing, len(switches), ()) if passing and elements_of([passing]) else None
        for period in range(1, min(MOST_GROUPS, len(tests) // 2) + 1):
            groups = [
                self.passing([test.outcome for test in tests[index::period]]) for index in range(period)
            ]
            if len(tests) % period == 0 and all(group and elements_of([group]) for group in groups):
                return _UnrolledTests(
                    self._all(filter(None, groups)), len(tests) // period, tests if period == 1 else ()
                )
        return None


def _with_classes(scan: Scan) -> Scan:
    rewritten = Classifier().rewritten
    variables = dict(scan.variables)
    for phi, variable in scan.variables.items():
        if isinstance(variable, Carried) and isinstance(carried := rewritten(variable), Carried):
            variables[phi] = carried
    output = replace(scan.output, value=rewritten(scan.output.value)) if scan.output else None
    scan = replace(scan, passing=rewritten(scan.passing), variables=variables, output=output)
    for live in scan.live_classes:
        is_ascii = Operation("member", live.operands, live.result, members=frozenset(ASCII))
        scan = replace(scan, passing=Operation("and", (scan.passing, is_ascii), live.result))
    return scan
