"""The reverse of predication: a choice that nearly always goes one way becomes a branch to a cold block.

    x = clamp(x + d, low, high)   =>   x = x + d
                                       if (x - low > high - low) x = clamp(x, low, high)

The processor predicts the branch, so the next iteration no longer waits for the comparison and the select.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field

from hotpave.analysis.choices import EXTREMA, SATURATIONS, choice_kind, on_recurrences
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.analysis.secrecy import is_secret
from hotpave.analysis.sites import by_site
from hotpave.ir import Builder, Function, Instruction, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema, Sites
from hotpave.rewrite.edges import split_block
from hotpave.rewrite.selects import is_taken, with_overflow

_RARELY = 0.02
_ODDS = 500
_CYCLES_ON_RECURRENCE = 2.0
_CYCLES_ELSEWHERE = 0.3
_OPPOSITE = {"smin": "smax", "smax": "smin", "umin": "umax", "umax": "umin"}


class _Schema(Schema):
    taken: Sites = ()
    not_taken: Sites = Field((), alias="not-taken")


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in hottest(loops):
        yield from _offers(loop, profile)


def _offers(loop: Loop, profile: FunctionProfile) -> Iterator[Finding]:
    choices = [each for block in loop.own_blocks for each in block if each.site and _can_branch(each)]
    if not choices:
        return
    recurring = on_recurrences(loop)
    if not (critical := [each for each in choices if each in recurring]):
        return
    site, rates = critical[0].site or 0, {each: _taken_rate(each, profile) for each in choices}
    public = [each for each in choices if not _decides_by_secret(each)]
    if not any(each in recurring for each in public):
        yield Finding(
            site, obstacle="a branch would reveal data in code that may be constant-time on purpose"
        )
        return

    def offer(chosen: list[Instruction], doubt: str | None = None) -> Finding:
        parameters: Parameters = {
            key: tuple(dict.fromkeys(each.site or 0 for each in chosen if (rates[each] >= 0.5) == usual))
            for key, usual in (("taken", True), ("not-taken", False))
        }
        saving = sum(
            loop.count(each.block) * (_CYCLES_ON_RECURRENCE if each in recurring else _CYCLES_ELSEWHERE)
            for each in chosen
        )
        return Finding(site, parameters, saving, doubt=doubt)

    steady = [each for each in public if min(rates[each], 1 - rates[each]) <= _RARELY]
    worthwhile = [each for each in steady if each in recurring]
    if not worthwhile or not loop.iterations:
        doubt = "no choice on a recurrence was seen to go nearly always one way"
        yield offer([each for each in public if each in recurring], doubt)
        return
    yield offer(worthwhile)
    # A scalar saturation takes several instructions, so it is worth a branch even where nothing waits for it.
    if others := [each for each in steady if each not in recurring and choice_kind(each) in SATURATIONS]:
        yield offer(worthwhile + others)


def _can_branch(instruction: Instruction) -> bool:
    if not choice_kind(instruction) or instruction.metadata("unpredictable"):
        return False
    return instruction.type.bits in ((32, 64) if instruction.type.is_float else (8, 16, 32, 64))


def _decides_by_secret(choice: Instruction) -> bool:
    return is_secret(choice.condition or choice)


def _taken_rate(choice: Instruction, profile: FunctionProfile) -> float:
    if seen := profile.control.branches.get(choice.site or 0):
        return seen.taken_rate
    if choice.opcode == "select" and (weights := choice.weights) and sum(weights):
        return weights[0] / sum(weights)
    # A guess that is not bold enough to be timed: limits are there for the rare case.
    return 0.25 if choice_kind(choice) in SATURATIONS else 0.75


def apply(function: Function, changes: Sequence[Change]) -> int:
    sites, usual = by_site(function), dict[Instruction, bool]()
    for given in map(_Schema.of, changes):
        for named, taken in ((given.taken, True), (given.not_taken, False)):
            for choice in (each for site in named for each in sites.get(site, [])):
                if _can_branch(choice) and not _decides_by_secret(choice):
                    usual[choice] = taken and choice_kind(choice) not in SATURATIONS
    clamps = {outer: inner for outer in usual if (inner := _inner_limit(outer, usual))}
    for choice in [each for each in usual if each not in clamps.values()]:
        if choice in clamps:
            _branch_around_clamp(choice, clamps[choice])
        else:
            _branch_around(choice, usual[choice])
    return len(usual)


def _inner_limit(outer: Instruction, usual: dict[Instruction, bool]) -> Instruction | None:
    """The other half of a clamp between constants, if both halves usually let the value pass."""
    kind, inner = choice_kind(outer), outer.operands[0]
    if kind not in EXTREMA or not isinstance(inner, Instruction) or choice_kind(inner) != _OPPOSITE[kind]:
        return None
    passes = usual[outer] and usual.get(inner) and len(inner.users) == 1
    is_simple = choice_kind(inner.operands[0]) not in EXTREMA
    return inner if passes and is_simple and _limits(outer, inner) else None


def _limits(outer: Instruction, inner: Instruction) -> tuple[int, int] | None:
    kind = choice_kind(outer) or ""
    lower, upper = (inner, outer) if kind.endswith("min") else (outer, inner)
    low, high = (
        each.operands[1].integer if kind[0] == "s" else each.operands[1].unsigned for each in (lower, upper)
    )
    return (low, high) if low is not None and high is not None and low <= high else None


def _branch_around_clamp(outer: Instruction, inner: Instruction) -> None:
    builder, limits = Builder(outer), _limits(outer, inner)
    assert limits
    value, (low, high) = builder.freeze(inner.operands[0]), limits
    within = builder.icmp("ule", builder.sub(value, low), high - low)
    inner.set_operand(0, value)
    _make_cold([inner, outer], within, value)


def _branch_around(choice: Instruction, taken: bool) -> None:
    """Turns one choice into a branch.

    A choice may be poison without harm, but a branch may not, so what decides is frozen.
    """
    builder, kind = Builder(choice), choice_kind(choice)
    for index, operand in enumerate(choice.operands[: 1 if kind == "select" else 2]):
        if operand.integer is None:
            choice.set_operand(index, builder.freeze(operand))
    if kind in SATURATIONS:
        pair = with_overflow(builder, choice)
        wraps, usual_value = builder.extract(pair, 1), builder.extract(pair, 0)
        _make_cold([choice], builder.not_(wraps), usual_value, _limit_passed(choice, usual_value))
        return
    condition, arms = is_taken(builder, choice), choice.operands[kind == "select" :]
    usual_value, rare_value = arms[:2] if taken else arms[1::-1]
    _make_cold([choice], condition if taken else builder.not_(condition), usual_value, rare_value)


def _limit_passed(saturation: Instruction, wrapped: Value) -> Value:
    """The limit that a saturation has passed, from the wrapped result, so that the operands need not outlive it."""
    builder, kind, bits = Builder(saturation), choice_kind(saturation) or "", wrapped.type.bits
    if kind[0] == "u":
        return wrapped.type.constant(-1 if kind == "uadd.sat" else 0)
    return builder.binary("xor", builder.binary("ashr", wrapped, bits - 1), 1 << bits - 1)


def _make_cold(steps: list[Instruction], is_usual: Value, usual: Value, rare: Value | None = None) -> None:
    """Moves a choice to a cold block.

    The last of the steps is the choice. In the rare case they run as before, unless `rare` is their result.
    """
    choice = steps[-1]
    head = choice.block
    rest, jump = split_block(choice, f"{head.name}.usual"), head.terminator
    cold = head.function.add_block(f"{head.name}.rare", after=rest)
    Builder(jump).branch(is_usual, rest, cold, [_ODDS, 1])
    jump.erase()
    builder = Builder(Builder(cold, like=choice).jump(rest))
    result = Builder(rest).phi(choice.type, [(usual, head)], choice.name)
    result.site = choice.site
    choice.replace_uses(result)
    if rare:
        choice.erase()
    else:
        *_, rare = map(builder.move, steps)
    # LLVM will not run assembly early, so it cannot make a select of this again.
    result.add(builder.opaque(rare), cold)


PASS = Pass(
    "cold-branch",
    "early",
    "turns a select, clamp or saturation on a recurrence into a branch if it nearly always goes one way",
    find,
    apply,
    _Schema,
    needs=("control",),
    counts="choices made branches",
)
