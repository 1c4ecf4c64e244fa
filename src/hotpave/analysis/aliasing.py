"""What can be proved about the memory that loads and stores touch."""

from collections.abc import Iterable

from hotpave.analysis.cfg import closure
from hotpave.analysis.effects import alternatives, is_barrier, may_read, may_write, only_sets_errno
from hotpave.analysis.linear import Linear, linear
from hotpave.ir import Argument, Call, Instruction, Value, Variable
from hotpave.ir.attributes import ARGUMENT_MEMORY, READS
from hotpave.ir.metadata import Node
from hotpave.ir.values import ConstantExpression

_ERRNO_SIZE = 4


def objects(pointer: Value) -> list[Value]:
    """What a pointer may be derived from, looking through offsets, phis and selects."""
    return [each for each in closure([pointer], _derived_from) if not _derived_from(each)]


def _derived_from(value: Value) -> list[Value]:
    if value.opcode == "getelementptr" or (isinstance(value, ConstantExpression) and value.indexed_type):
        return value.operands[:1]
    return alternatives(value)


def distance(first: Instruction, second: Instruction) -> int | None:
    """How many bytes after the first access's address the second's lies, in the same iteration."""
    return (linear(second.address) - linear(first.address)).number


def may_conflict(earlier: Instruction, later: Instruction) -> bool:
    """Whether the result may change if two plain accesses, of any iterations, swap places.

    A store may give allocated memory a new type (C11 6.5), so types only tell that a later load misses.
    """
    if later.opcode == "load" and _types_differ(earlier.metadata("tbaa"), later.metadata("tbaa")):
        return False
    return may_share_object(earlier.address, later.address)


def may_load_later(load: Instruction, passed: Iterable[Instruction]) -> bool:
    """Whether a load reads the same if it moves down past these instructions."""
    return not any(
        may_write(each) and (not each.is_plain_access or may_conflict(load, each)) for each in passed
    )


def may_share_object(first: Value, second: Value) -> bool:
    return not all(_distinct(one, other) for one in objects(first) for other in objects(second))


def may_clobber(writer: Instruction, reader: Instruction) -> bool:
    """Whether any instruction may ever change what a later load or call reads."""
    if not may_write(writer) or not may_read(reader):
        return False
    if reader.opcode == "load" and is_constant(reader.address):
        return False
    if only_sets_errno(writer):
        return may_access_errno(reader)
    if writer.is_plain_access and reader.is_plain_access:
        return may_conflict(writer, reader)
    if is_barrier(writer) or (isinstance(reader, Call) and reader.memory & READS & ~ARGUMENT_MEMORY):
        return True
    return any(may_share_object(one, other) for one in _pointers(writer) for other in _pointers(reader))


def is_constant(address: Value) -> bool:
    return all(isinstance(each, Variable) and each.is_constant for each in objects(address))


def may_access_errno(instruction: Instruction) -> bool:
    """Whether the instruction may touch errno, an int that is part of no object that the program defines."""
    if isinstance(instruction, Call) and instruction.memory & ~ARGUMENT_MEMORY:
        return may_read(instruction) or may_write(instruction)
    if instruction.opcode in ("load", "store"):
        if instruction.accessed_type.size > _ERRNO_SIZE:
            return False
        if (tag := instruction.metadata("tbaa")) and _ancestors(tag):
            container, accessed = tag.nodes[:2]
            if container != accessed or accessed.operands[0] not in ("int", "omnipotent char"):
                return False
    elif not may_read(instruction) and not may_write(instruction):
        return False
    return not all(_is_own(each) for pointer in _pointers(instruction) for each in objects(pointer))


def _is_own(value: Value) -> bool:
    if isinstance(value, Variable):
        return value.name != "errno"
    return _is_private(value) and not isinstance(value, Argument)


def _pointers(instruction: Instruction) -> list[Value]:
    if instruction.opcode in ("load", "store"):
        return [instruction.address]
    operands = instruction.inputs
    return [operand for operand in operands if operand.type.scalar.is_pointer]


def is_dereferenceable(address: Value | Linear, size: int) -> bool:
    """Whether `size` bytes can be read there anywhere in the function, without a fault."""
    form = linear(address) if isinstance(address, Value) else address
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
    if one is other or one.type != other.type:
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
    """Whether two alias tags name types that cannot alias, by LLVM's rules. Only strict aliasing gives tags."""
    if not first or not second:
        return False
    ones, others = _ancestors(first), _ancestors(second)
    if not ones or not others or ones[-1] != others[-1]:
        return False
    return not _may_lie_within(first, second) and not _may_lie_within(second, first)


def _may_lie_within(inner: Node, outer: Node) -> bool:
    """Follows the outer tag from its struct down to its field and up to `char`, looking for the inner one."""
    kind, offset = outer.nodes[0], outer.operands[2]
    while kind != inner.nodes[0]:
        _, *members = kind.operands
        pairs = zip(members[::2], members[1::2], strict=False)
        before = [(member, at) for member, at in pairs if isinstance(at, int) and at <= offset]  # type: ignore[operator]
        if not before:
            return False
        kind, offset = before[-1][0], offset - before[-1][1]  # type: ignore[assignment, operator]
    return offset == inner.operands[2] or kind in (inner.nodes[1], outer.nodes[1])


def _ancestors(tag: Node) -> list[Node]:
    """The accessed type and the types that may alias it, up to the root. Empty for an aggregate."""
    chain = tag.nodes[1:2]
    while chain and (parents := chain[-1].nodes):
        if len(parents) > 1 or not isinstance(chain[-1].operands[0], str):
            return []
        chain += parents
    return chain
