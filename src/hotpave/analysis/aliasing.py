"""What can be proved about the memory that loads and stores touch."""

from hotpave.analysis.linear import linear
from hotpave.ir import Argument, Call, Instruction, Value, Variable
from hotpave.ir.metadata import Node
from hotpave.ir.values import ConstantExpression


def objects(pointer: Value) -> list[Value]:
    """What a pointer may be derived from, looking through offsets, phis and selects."""
    found, seen, pending = [], set(), [pointer]
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if value.opcode == "getelementptr" or (isinstance(value, ConstantExpression) and value.indexed_type):
            pending.append(value.operands[0])
        elif value.opcode in ("phi", "select"):
            pending += value.operands[value.opcode == "select" :]
        else:
            found.append(value)
    return found


def distance(first: Instruction, second: Instruction) -> int | None:
    """How many bytes after the first access's address the second's lies, in the same iteration."""
    return (linear(second.address) - linear(first.address)).number


def may_alias(first: Instruction, second: Instruction) -> bool:
    """Whether two loads or stores may overlap when no value that their addresses use changes in between."""
    if (apart := distance(first, second)) is not None:
        return -second.accessed_type.size < apart < first.accessed_type.size
    return may_ever_alias(first, second)


def may_ever_alias(first: Instruction, second: Instruction) -> bool:
    """Whether they may overlap even when they run in different iterations."""
    if _types_differ(first.metadata("tbaa"), second.metadata("tbaa")):
        return False
    return not all(
        _distinct(one, other) for one in objects(first.address) for other in objects(second.address)
    )


def is_dereferenceable(address: Value, size: int) -> bool:
    """Whether `size` bytes can be read there anywhere in the function, without a fault."""
    form = linear(address)
    base = form.base
    return base is not None and len(form.terms) == 1 and 0 <= form.constant <= _extent(base) - size


def _extent(base: Value) -> int:
    if isinstance(base, Variable):
        sized = not base.is_declaration or base.visibility == "hidden"
        return base.value_type.stride if sized and base.linkage != "extern_weak" else 0
    if isinstance(base, Instruction) and base.opcode == "alloca":
        return base.allocated_type.stride * (base.operands[0].integer or 0)
    if isinstance(base, Argument):
        # The promise holds on entry only: the function may go on to free the object.
        return (base.attributes.number("dereferenceable") or 0) * ("nofree" in base.function.attributes)
    return 0


def _distinct(one: Value, other: Value) -> bool:
    if one is other:
        return False
    if _is_identified(one) and _is_identified(other):
        return True
    # What the caller passed cannot point to something that only this call knows.
    return any(isinstance(a, Argument) and _is_private(b) for a, b in ((one, other), (other, one)))


def _is_identified(value: Value) -> bool:
    return isinstance(value, Variable) or _is_private(value)


def _is_private(value: Value) -> bool:
    if isinstance(value, Argument):
        return "noalias" in value.attributes
    return value.opcode == "alloca" or (isinstance(value, Call) and "noalias" in value.result_attributes)


def _types_differ(first: Node | None, second: Node | None) -> bool:
    """Type-based alias analysis on the scalar types alone. Builds without strict aliasing have no tags."""
    if not first or not second:
        return False
    ones, others = _ancestors(first), _ancestors(second)
    if not ones or not others or ones[-1] != others[-1]:
        return False
    return ones[0] not in others and others[0] not in ones


def _ancestors(tag: Node) -> list[Node]:
    """The accessed type and the types that may alias it, up to the root. Empty for an aggregate."""
    chain = tag.nodes[1:2]
    while chain and (parents := chain[-1].nodes):
        if len(parents) > 1 or not isinstance(chain[-1].operands[0], str):
            return []
        chain += parents
    return chain
