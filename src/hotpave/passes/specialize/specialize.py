"""Value specialization: a copy of a loop, a function or a division for the values that it usually sees.

    for (...) use(x % m)    =>    if (m == 65521) for (...) use(x % 65521)
                                  else            for (...) use(x % m)

The pass only puts the constants in. LLVM then folds, unrolls and vectorizes the copy.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StrictInt, model_validator

from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.heat import block_heat
from hotpave.analysis.invariants import Invariants, Role, Scope, Use, name_of
from hotpave.analysis.loops import Loops
from hotpave.ir import Constant, Function, Instruction, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.model.value_profile import Histogram
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.places import named_instructions
from hotpave.passes.specialize.scopes import (
    ScopeSchema,
    named_scopes,
    scope_obstacle,
    scope_parameters,
    scope_region,
    scope_site,
)
from hotpave.passes.specialize.substitution import Region, add_version, instruction_region
from hotpave.rewrite.distances import expose_distances

_MOST_CASES = 4
_LEAST_CASE_SHARE = 0.1
_LEAST_COVERAGE = 0.6
_LONGEST_UNROLLED = 32
_LARGEST_MODE = 64
"""The largest value that a condition is specialized for.

A larger value in a condition is more likely the size of the input than a setting.
"""
_LEAST_GAIN = 0.03
_CYCLES_SAVED: dict[Role, float] = {
    "divisor": 6, "length": 8, "bound": 3, "condition": 1, "stride": 1, "factor": 0.7, "shift": 0.4,
}  # fmt: skip


class SpecializeSchema(ScopeSchema):
    scope: Literal["loop", "function", "division"] = "loop"
    values: tuple[tuple[StrictInt, ...], ...] = Field((), max_length=_MOST_CASES)
    percent: tuple[Annotated[StrictInt, Field(ge=0, le=100)], ...] = ()

    @model_validator(mode="after")
    def _has_value_for_each_root(self) -> Self:
        if any(len(row) != (1 if self.scope == "division" else len(self.roots)) for row in self.values):
            raise ValueError("values: each row needs one value for each of the roots")
        return self

    @property
    def cases(self) -> list["Case"]:
        percents = itertools.chain(self.percent, itertools.repeat(50))
        return [Case(row, max(percent, 1) / 100) for row, percent in zip(self.values, percents, strict=False)]


class Case(NamedTuple):
    values: tuple[int, ...]
    share: float


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    expose_distances(function)
    invariants, values = Invariants(Loops(function)), profile.values
    covered = set()
    for scope in invariants.scopes():
        if site := scope_site(function, scope):
            seen = values.invariants.get(site, {}) if scope.loop else values.arguments
            findings = list(_scope_findings(function, scope, site, seen, invariants.frequencies))
            yield from findings
            if any(not finding.obstacle for finding in findings):
                covered |= {use.instruction for use in _known_uses(scope, seen)}
    for division in function.instructions:
        divisors = values.divisors.get(division.site or 0)
        if divisors and _usual(divisors) and division not in covered:
            yield _division_finding(division, divisors)


def _scope_findings(
    function: Function, scope: Scope, site: int, seen: Mapping[str, Histogram], frequencies: Frequencies
) -> Iterator[Finding]:
    savings = {use: _saving(use, seen, frequencies) for use in _known_uses(scope, seen)}
    uses = sorted((use for use in savings if savings[use]), key=lambda use: -savings[use])
    if not uses:
        if seen and any(use.role == "divisor" for use in scope.uses):
            yield Finding(site, obstacle="its divisor has no usual value that is small or in the program")
        return
    if obstacle := scope_obstacle(function, scope):
        yield Finding(site, obstacle=obstacle)
        return
    blocks = scope.loop.blocks if scope.loop else frequencies.cfg.blocks
    heat = sum(frequencies.count(block) * block_heat(block) for block in blocks)
    entries = frequencies.entries(scope.loop) if scope.loop else frequencies.count(function.entry)
    # Each further root is one more way to lose the bet, so one that adds little is left out.
    worthwhile = [use for use in uses if savings[use] >= savings[uses[0]] / 16]
    for names in dict.fromkeys((_names(worthwhile), _names(uses[:1]))):
        cases = _cases([seen[name] for name in names])
        gain = sum(savings[use] for use in uses if set(_names([use])) <= set(names))
        saving = gain * sum(case.share for case in cases) - entries * len(names)
        doubt = "little would fold" if saving < _LEAST_GAIN * heat else None
        if saving > 0:
            yield Finding(site, scope_parameters(scope, names) | _describe(cases), saving, doubt=doubt)


def _division_finding(division: Instruction, divisors: Histogram) -> Finding:
    cases = _cases([divisors])
    saving = divisors.total * (_CYCLES_SAVED["divisor"] * sum(case.share for case in cases) - 1)
    # The processor must guess which of several divisors comes next.
    doubt = "its divisor changes too often" if divisors.share(divisors.repeats) < 0.5 else None
    parameters: Parameters = {"scope": "division"}
    return Finding(division.site or 0, parameters | _describe(cases), saving, doubt=doubt)


def _known_uses(scope: Scope, seen: Mapping[str, Histogram]) -> list[Use]:
    steady = {name for name, histogram in seen.items() if _usual(histogram)}
    return [use for use in scope.uses if set(_names([use])) <= steady]


def _names(uses: Sequence[Use]) -> tuple[str, ...]:
    return tuple(sorted({name_of(root) for use in uses for root in use.roots}))


def _saving(use: Use, seen: Mapping[str, Histogram], frequencies: Frequencies) -> float:
    block = use.instruction.block
    if use.role == "bound":
        # The length of a long loop folds nothing, and is the first thing to differ on another input.
        staying = max(frequencies.probability(block, successor) for successor in block.successors)
        if staying > 1 - 1 / (_LONGEST_UNROLLED + 1):
            return 0.0
    if use.role == "condition" and any(abs(seen[name].usual[0][0]) > _LARGEST_MODE for name in _names([use])):
        return 0.0
    return frequencies.count(block) * _CYCLES_SAVED[use.role]


def _usual(histogram: Histogram) -> list[tuple[int, int]]:
    usual = [pair for pair in histogram.usual if histogram.share(pair[1]) >= _LEAST_CASE_SHARE][:_MOST_CASES]
    return usual if histogram.share(sum(count for _, count in usual)) >= _LEAST_COVERAGE else []


def _cases(histograms: Sequence[Histogram]) -> list[Case]:
    """The likeliest combinations of values. Roots with the very same counts change together, like a block's sides."""
    counts = [tuple(histogram.share(count) for _, count in _usual(histogram)) for histogram in histograms]
    kinds = list(dict.fromkeys(counts))
    ranked: list[tuple[float, tuple[int, ...]]] = [(1.0, ())]
    for shares in kinds:
        longer = itertools.product(ranked, enumerate(shares))
        ranked = [(share * own, (*ranks, rank)) for (share, ranks), (rank, own) in longer]
        ranked = sorted(ranked, key=lambda pair: -pair[0])[:_MOST_CASES]
    return [
        Case(tuple(h.usual[ranks[kinds.index(c)]][0] for h, c in zip(histograms, counts, strict=True)), share)
        for share, ranks in ranked
    ]


def _describe(cases: Sequence[Case]) -> Parameters:
    return {
        "values": tuple(case.values for case in cases),
        "percent": tuple(math.floor(100 * case.share) for case in cases),
    }


def apply(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    for division, change in named_instructions(function, changes):
        if division.opcode in DIVISIONS and SpecializeSchema.of(change).scope == "division":
            divisor = division.operands[1]
            if (
                divisor.type.is_integer
                and not isinstance(divisor, Constant)
                and SpecializeSchema.of(change).values
            ):
                count += _specialize(instruction_region(division), [divisor], change)
    expose_distances(function)
    for scope, roots, change in named_scopes(function, changes):
        if SpecializeSchema.of(change).values:
            count += _specialize(scope_region(function, scope), roots, change)
    return count


def _specialize(region: Region, roots: Sequence[Value], change: Change) -> int:
    cases, remaining = SpecializeSchema.of(change).cases, 1.0
    for case in cases:
        known = {root: root.type.constant(value) for root, value in zip(roots, case.values, strict=True)}
        add_version(region, known, case.share / max(remaining, case.share))
        remaining -= case.share
    return len(cases)


PASS = Pass(
    "specialize",
    "early",
    "copies a loop, a function or a division for the values that it usually sees",
    find,
    apply,
    SpecializeSchema,
    needs=("values",),
    counts="specialized copies",
)
