"""A function that is to be cloned: taken out of its program, with a stub left for its dispatcher."""

from dataclasses import dataclass

from hotpave.analysis.cpu import features
from hotpave.cloning.features import VECTOR_PASSING
from hotpave.cloning.flags import Flags, Target, parse_flags, target_for
from hotpave.cloning.lookup import readable_name
from hotpave.cloning.spec import CloneSpec
from hotpave.ir import Builder, Function, Instruction, Value, Variable
from hotpave.ir.values import BlockAddress, ConstantExpression, Global
from hotpave.model.errors import HotpaveError
from hotpave.rewrite.attributes import forget_inferences
from hotpave.rewrite.floats import contractible
from hotpave.versions.dispatch import move_to_clone
from hotpave.versions.levels import passes_wide_vector
from hotpave.versions.movable import label_tables, moving_obstacle
from hotpave.versions.registers import register_obstacle
from hotpave.versions.sampling import note_tail_calls

# Each gives a fused multiply-add, or implies a feature that does.
_FUSING = frozenset(("fma", "fma4", "avx512f", "fullfp16"))


@dataclass(frozen=True)
class Clone:
    number: int
    symbol: str
    """Its name until the link is done, which no program can have."""
    options: str
    flags: Flags
    target: Target


@dataclass(frozen=True)
class Family:
    spec: CloneSpec
    index: int
    name: str
    """As people write it."""
    symbol: str
    linkage: str
    alignment: int
    parameters: tuple[str, ...]
    label_tables: tuple[str, ...]
    clones: tuple[Clone, ...]

    @property
    def body(self) -> str:
        return _body(self.index)

    @property
    def table(self) -> str:
        """Its `struct clones`."""
        return f"hotpave_clones_{self.index}"


def plan_clones(function: Function, spec: CloneSpec, index: int) -> tuple[Clone, ...]:
    """If every clone needs more of the CPU than the build does, a spare that needs nothing is added."""
    if function.name == "main":
        raise HotpaveError("main cannot be cloned: it runs once, so there is nothing to select between")
    try:
        flags = {options: parse_flags(options) for options in (*spec.options, "")}
        targets = {options: target_for(function, each) for options, each in flags.items()}
    except HotpaveError as error:
        raise HotpaveError(f"{readable_name(function)}: {error}") from None
    spare = [""] if all(targets[options].added for options in spec.options) else []
    return tuple(
        Clone(number, f"{_body(index)}.{number}", options, flags[options], targets[options])
        for number, options in enumerate([*spec.clones, *spare])
    )


def release(function: Function) -> None:
    """Lets the clones' flags decide how the function is optimized, and keeps it from being inlined away."""
    function.attributes.remove("alwaysinline", "optnone", "optsize", "minsize")
    for call in function.callers:
        call.attributes.remove("alwaysinline")


def take_out(function: Function, spec: CloneSpec, index: int, clones: tuple[Clone, ...]) -> Family:
    """Functions that are always inlined must be so by now, since they may hold the wide vectors."""
    name, symbol, linkage = readable_name(function), function.name, function.linkage
    if any(block.address_is_taken for block in function.blocks):
        function.run_passes("sroa")
        _find_constant_tables(function)
    if obstacle := moving_obstacle(function):
        raise HotpaveError(f"{name} cannot be cloned: {obstacle}")
    for clone in clones:
        if changes_vector_passing(function, clone.target):
            raise HotpaveError(
                f"{name} cannot have a clone with {clone.options}: it would change the ABI, "
                "since the function passes a vector of over 128 bits"
            )
        if obstacle := register_obstacle(function, clone.target.added):
            raise HotpaveError(f"{name} cannot have a clone with {clone.options}: {obstacle}")
        if "strictfp" in function.attributes and _may_change_fusing(function, clone.target):
            raise HotpaveError(
                f"{name} cannot have a clone with {clone.options}: it could change how a * b + c rounds, "
                "since the function depends on the floating-point environment"
            )
        if contractible(function) and _may_lose_fusing(function, clone.target):
            raise HotpaveError(
                f"{name} cannot have a clone with {clone.options}: it could change how a * b + c rounds, "
                "since -ffp-contract=fast leaves that to the CPU"
            )
    forget_inferences([function])
    note_tail_calls(function)
    tables = tuple(table.name for table in label_tables(function) or ())
    parameters = tuple(argument.name for argument in function.arguments)
    family = Family(spec, index, name, symbol, linkage, function.alignment, parameters, tables, clones)
    # An alias must lead to a definition, even while there is no dispatcher yet.
    Builder(move_to_clone(function, family.body).add_block("stub")).unreachable()
    return family


def changes_vector_passing(function: Function, target: Target) -> bool:
    has = features(function)
    adds = any(feature in target.added and feature not in has for feature in VECTOR_PASSING)
    # Taking away one feature takes away all that build on it.
    removes = not has.isdisjoint(VECTOR_PASSING) and not has.isdisjoint(target.removed)
    return (adds or removes) and passes_wide_vector(function)


def _may_change_fusing(function: Function, target: Target) -> bool:
    """The multiply-adds of a `strictfp` function stay open, for the clone's target to decide."""
    return not _FUSING.isdisjoint(target.added) or _may_lose_fusing(function, target)


def _may_lose_fusing(function: Function, target: Target) -> bool:
    """Taking away one feature takes away all that build on it."""
    return bool(target.removed and _FUSING & features(function))


def _body(index: int) -> str:
    return f"hotpave.clone.{index}"


def _find_constant_tables(function: Function) -> None:
    """A table of labels is seldom declared const, though nothing writes to it."""
    pending: list[Value] = [
        u for block in function.blocks for u in block.users if isinstance(u, BlockAddress)
    ]
    while pending:
        for user in pending.pop().users:
            if isinstance(user, Variable) and user.is_local and _is_only_read(user):
                user.is_constant = True
            elif not isinstance(user, Instruction | Global):
                pending.append(user)


def _is_only_read(address: Value) -> bool:
    return all(
        user.opcode == "load"
        or ((user.opcode == "getelementptr" or isinstance(user, ConstantExpression)) and _is_only_read(user))
        for user in address.users
    )
