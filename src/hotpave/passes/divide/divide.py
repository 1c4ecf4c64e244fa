"""Division by a value that does not change in a loop becomes a multiplication by its reciprocal.

    for (...) use(x / d)    =>    if (d != 0 && the loop is long) { r = reciprocal(d); for (...) use(x * r) }
                                  else for (...) use(x / d)

A field that a store might overwrite is migrated first. A divisor that does change, but seldom, is compared with
the one whose reciprocal is at hand.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.induction import Induction
from hotpave.analysis.invariants import LARGEST_SCOPE, Invariants, roots_of
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Block, Builder, Constant, Function, Instruction, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.divide.reciprocal import Reciprocal, divided, reciprocal
from hotpave.passes.migrate.migrate import migrate_first
from hotpave.passes.places import named_instructions
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.versioning import version_loop, versioning_obstacle

_CYCLES_SAVED = 5
_CYCLES_TO_PREPARE = 40
_FEWEST_TRIPS = 16
_LEAST_REPEATS = 0.95
# A miss costs a plain division. Only one in so many also takes a new reciprocal, which bounds a lost bet's cost.
_MISSES_PER_REFRESH = 64


class _Schema(Schema):
    migrate: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    invariants = Invariants(loops)
    frequencies = invariants.frequencies
    for group in _groups(loops, [each for block in loops.cfg.blocks for each in block if each.site]):
        division = group[0]
        site, count = division.site or 0, sum(frequencies.count(each.block) for each in group)
        home = _home(loops, division)
        if loop := home or _home_after_migration(invariants, division):
            saving = _CYCLES_SAVED * count - _CYCLES_TO_PREPARE * frequencies.entries(loop)
            doubt = None if saving > 0 else "its loop divides too few times to repay the reciprocal"
            yield Finding(site, {} if home else {"migrate": True}, max(saving, 0), doubt=doubt)
        elif _calls_setjmp(function):
            yield Finding(site, obstacle="its divisor may change, and its function calls setjmp")
        elif (seen := profile.values.divisors.get(site)) and seen.share(seen.repeats) >= _LEAST_REPEATS:
            saving = (_CYCLES_SAVED - 1) * count - _CYCLES_TO_PREPARE * frequencies.count(function.entry)
            doubt = None if saving > 0 else "a call divides too few times to repay the reciprocal"
            yield Finding(site, saving=max(saving, 0), doubt=doubt)
        elif seen:
            yield Finding(site, obstacle="its divisor keeps changing")
        else:
            yield Finding(site, doubt="no profile says whether its divisor changes")


def _is_division(instruction: Instruction) -> bool:
    return (
        instruction.opcode in DIVISIONS
        and instruction.type.is_integer
        and instruction.type.bits in (8, 16, 32, 64)
        and not isinstance(instruction.operands[1], Constant)
    )


def _calls_setjmp(function: Function) -> bool:
    """Whether the function calls setjmp. After a longjmp, part of a cached reciprocal might be old and part new."""
    return any(call.promises("returns_twice") for call in function.calls)


def _is_signed(division: Instruction) -> bool:
    return division.opcode.startswith("s")


def _groups(loops: Loops, instructions: Sequence[Instruction]) -> list[list[Instruction]]:
    """The divisions in loops, by the reciprocal that they can share."""
    groups: dict[object, list[Instruction]] = {}
    for each in instructions:
        if _is_division(each) and loops.around(each.block):
            groups.setdefault(
                (_home(loops, each) or each.block, each.operands[1], _is_signed(each)), []
            ).append(each)
    return list(groups.values())


def _home(loops: Loops, division: Instruction) -> Loop | None:
    """The outermost loop that can be copied and leaves the divisor alone."""
    home, loop = None, loops.around(division.block)
    while loop and division.operands[1] not in loop:
        if len(loop.instructions) > LARGEST_SCOPE or versioning_obstacle(loop):
            break
        home, loop = loop, loop.parent
    return home


def _home_after_migration(invariants: Invariants, division: Instruction) -> Loop | None:
    roots = roots_of(division.operands[1])
    return invariants.home(division, roots) if roots else None


def _migrate_divisors(function: Function, change: Change) -> None:
    loops = Loops(function)
    copies = [each for each, _ in named_instructions(function, [change]) if _is_division(each)]
    # The pass `migrate`, or another division's change, may have done it already.
    waiting = copies and not any(_home(loops, each) for each in copies)
    if waiting and (loop := _home_after_migration(Invariants(loops), copies[0])):
        migrate_first(function, loop)


def apply(function: Function, changes: Sequence[Change]) -> int:
    for change in changes:
        if _Schema.of(change).migrate:
            _migrate_divisors(function, change)
    pending, count = [division for division, _ in named_instructions(function, changes)], 0
    while pending:
        loops = Loops(function)
        groups = _groups(loops, [each for block in loops.cfg.blocks for each in block])
        if not (chosen := [group for group in groups if any(each in pending for each in group)]):
            break
        if home := _home(loops, chosen[0][0]):
            together = [group for group in chosen if _home(loops, group[0]) is home]
            pending += _hoist(home, together, pending)
        else:
            together = chosen[:1]
            if _calls_setjmp(function):
                count -= len(together[0])
            else:
                _cache(together[0])
        done = [division for group in together for division in group]
        pending = [division for division in pending if division not in done]
        count += len(done)
    return count


def _hoist(loop: Loop, groups: list[list[Instruction]], pending: list[Instruction]) -> list[Instruction]:
    """Computes all of a loop's reciprocals behind one guard. Returns the new copies of other pending divisions."""
    versions = version_loop(loop, ".reciprocal")
    guard = Guard(versions.builder)
    exits = Induction(versions.original, assume=True).counted_exits() if loop.is_innermost else []
    if exits:
        guard.require(guard.builder.icmp("uge", guard.last_iteration(exits[0]), _FEWEST_TRIPS - 1))
    preparing = Builder(versions.fast.entries[0].terminator)
    for group in groups:
        divisor = group[0].operands[1]
        # The original loop keeps the trap, and runs in peace if it never reaches the division.
        guard.require(guard.builder.icmp("ne", divisor, 0))
        by = reciprocal(preparing, divisor, signed=_is_signed(group[0]))
        for copy in (versions.copy.instructions[division] for division in group):
            copy.replace(divided(Builder(copy), copy.opcode, copy.operands[0], by))
    versions.take_fast_if(guard.condition)
    copies = (versions.copy.instructions.get(division) for division in pending)
    return [copy for copy in copies if copy and not copy.is_erased]


def _cache(group: list[Instruction]) -> None:
    """The cache is written as stack slots, which LLVM turns into registers."""
    function, divisor, signed = group[0].function, group[0].operands[1], _is_signed(group[0])
    kind, start = divisor.type, Builder(function.entry.start)
    key, misses, *slots = (start.stack_slot(kind, name) for name in ("cached", "misses", *Reciprocal._fields))

    def fill(builder: Builder, value: Value) -> None:
        for part, slot in zip(
            (value, *reciprocal(builder, value, signed=signed)), (key, *slots), strict=True
        ):
            builder.store(part, slot)

    fill(start, kind.constant(1))
    start.store(kind.constant(-2), misses)
    for division in group:
        head, dividend = division.block, division.operands[0]
        miss = split_block(division, f"{head.name}.miss")
        done = split_block(division.next, f"{head.name}.divided")
        hit, refresh = (function.add_block(f"{head.name}.{name}", after=head) for name in ("hit", "refresh"))
        result = Builder(done).phi(kind)
        division.replace_uses(result)

        same = (test := Builder(head.terminator)).icmp("eq", divisor, test.load(kind, key))
        _branch(head, same, hit, miss, _LEAST_REPEATS)

        builder = Builder(hit, like=division)
        by = Reciprocal(*(builder.load(kind, slot) for slot in slots))
        result.add(divided(builder, division.opcode, dividend, by), hit)
        builder.jump(done)

        builder = Builder(miss.terminator)
        missed = builder.add(builder.load(kind, misses), 1)
        builder.store(missed, misses)
        due = builder.icmp("eq", builder.and_(missed, _MISSES_PER_REFRESH - 1), 0)
        result.add(division, miss)
        _branch(miss, due, refresh, done, 1 / _MISSES_PER_REFRESH)

        builder = Builder(refresh, like=division)
        fill(builder, divisor)
        builder.jump(done)
        result.add(division, refresh)


def _branch(block: Block, condition: Value, if_true: Block, if_false: Block, odds: float) -> None:
    replace_terminator(block, lambda builder: builder.branch(condition, if_true, if_false, [odds, 1 - odds]))


PASS = Pass(
    "divide",
    "early",
    "turns division by a value that a loop does not change into a multiplication",
    find,
    apply,
    _Schema,
    needs=("values",),
    cleanup="sroa",
    counts="divisions replaced",
)
