"""What can be tried on a function: CPU levels, the passes' findings, and LLVM options."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hotpave.analysis.heat import counted_heat
from hotpave.analysis.loops import Loops
from hotpave.build.options import OPTIONS
from hotpave.build.split import Unit
from hotpave.build.variants import before_late_passes
from hotpave.ir import Function
from hotpave.model.errors import PassError
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Level, Variant
from hotpave.model.result import Candidate, Verdict
from hotpave.passes import driver
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.table import PASSES
from hotpave.versions.levels import level_obstacle

_MOST_CHANGES = 80
_FINDING_SECONDS = 2.5


@dataclass(frozen=True)
class Move:
    """One thing that a variant can have or lack: a level, a change or an option."""

    name: str
    group: str
    """Moves of one group exclude each other."""
    promise: float
    """How large its effect may well be, either way, as a part of the function's time."""
    level: Level | None = None
    change: Change | None = None
    may_vectorize: bool = False
    """An early pass that promises much may well let LLVM vectorize what it could not before."""

    @property
    def is_option(self) -> bool:
        return not self.level and not self.change

    def judged(self, verdict: Verdict, reason: str) -> Candidate:
        site, parameters = (self.change.site, self.change.parameters) if self.change else (None, {})
        return Candidate(name=self.name, site=site, parameters=parameters, verdict=verdict, reason=reason)


@dataclass
class Proposals:
    moves: list[Move] = field(default_factory=list)
    refused: list[Candidate] = field(default_factory=list)


def variant_of(moves: Iterable[Move]) -> Variant:
    moves = list(moves)
    return Variant(
        level=next((move.level for move in moves if move.level), "baseline"),
        changes=tuple(move.change for move in moves if move.change),
        options=tuple(move.name for move in moves if move.is_option),
    )


def propose(unit: Unit, profile: FunctionProfile, levels: Sequence[Level]) -> Proposals:
    proposals, function = Proposals(), unit.open()
    usable = [level for level in levels if not level_obstacle(function, level)]
    late = before_late_passes(unit, Variant())
    widest = before_late_passes(unit, Variant(level=usable[-1])) if usable else late
    traits = _traits(widest.open())

    heat, changes = max(counted_heat(function, profile.blocks), 1), []
    for pass_ in PASSES.values():
        try:
            findings = driver.find(
                pass_, unit.open() if pass_.stage == "early" else late.open(), profile, _FINDING_SECONDS
            )
        except PassError as error:
            proposals.refused.append(Candidate(name=pass_.name, verdict="bug", reason=str(error)))
            continue
        for move, finding in _as_moves(pass_, findings, heat):
            if finding.obstacle or finding.doubt:
                verdict: Verdict = "not legal" if finding.obstacle else "not worth timing"
                proposals.refused.append(move.judged(verdict, finding.obstacle or finding.doubt or ""))
            else:
                changes.append(move)
    changes.sort(key=lambda move: -move.promise)
    if any(move.may_vectorize for move in changes):
        traits.add("vector")
    for level in levels:
        move = Move(level, "level", 0.15 if "vector" in traits else 0.02, level=level)
        if level in usable:
            proposals.moves.append(move)
        elif function.module.is_x86:
            proposals.refused.append(move.judged("not legal", level_obstacle(function, level) or ""))
    proposals.moves += changes[:_MOST_CHANGES]
    proposals.refused += (
        move.judged("not timed", "others promised more") for move in changes[_MOST_CHANGES:]
    )
    proposals.moves += (Move(name, o.group, o.promise) for name, o in OPTIONS.items() if o.needs in traits)
    return proposals


def _as_moves(pass_: Pass, findings: Iterable[Finding], heat: float) -> Iterator[tuple[Move, Finding]]:
    seen = set()
    for finding in findings:
        change = Change(name=pass_.name, site=finding.site, parameters=finding.parameters)
        if change not in seen:
            seen.add(change)
            # Heat counts instructions and a saving counts cycles; a cycle holds about two instructions.
            promise = min(0.004 + 2 * max(finding.saving, 0) / heat, 0.3)
            group = f"{pass_.name} {finding.site}"
            may_vectorize = pass_.stage == "early" and promise > 0.05
            yield Move(pass_.name, group, promise, change=change, may_vectorize=may_vectorize), finding


def _traits(function: Function) -> set[str]:
    """What `Option.needs` asks about."""
    instructions = function.instructions
    opcodes = {instruction.opcode for instruction in instructions}
    present = {
        "loop": any(Loops(function)),
        "vector": any(instruction.type.is_vector for instruction in instructions),
        "select": "select" in opcodes,
        "switch": bool(opcodes & {"switch", "indirectbr"}),
        "branch": len(function.blocks) > 4,
    }
    return {trait for trait, has in present.items() if has}
