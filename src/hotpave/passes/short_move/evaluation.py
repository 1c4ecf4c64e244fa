"""Partial evaluation: follows the code from a branch on, with one count known and all else symbolic.

Integers and addresses are linear forms, which hold in their own number of bits. A loaded value can only be
stored again. Evaluation ends at the first branch that this does not decide, or at anything with another effect.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from operator import and_, eq, ge, gt, le, lt, ne, or_, xor
from typing import NamedTuple

from hotpave.analysis.effects import has_side_effects, is_barrier
from hotpave.analysis.linear import Linear, NoWrap, Term, offset_in
from hotpave.ir import Block, Call, Instruction, Value

_RELATIONS = {"eq": eq, "ne": ne, "lt": lt, "le": le, "gt": gt, "ge": ge}
_BITWISE = {"and": and_, "or": or_, "xor": xor}
_OUTSIDE_DEPTH = 6
_INDEX_BITS = 32


class Read(NamedTuple):
    address: Linear
    size: int
    writes_before: int


class Write(NamedTuple):
    address: Linear
    size: int
    content: Read | Linear
    like: Value


Known = Linear | Read | None


@dataclass(frozen=True)
class State:
    """What has happened when control enters a block. Its phis have their values."""

    block: Block
    values: dict[Value, Known]
    writes: list[Write]
    assumptions: list[NoWrap]


class Evaluator:
    """Evaluates code for many counts. It remembers what they share, so use it only while the IR stays as it is."""

    def __init__(self, *, non_negative: bool = False) -> None:
        """With `non_negative`, no index is taken to be negative, so it may be extended either way."""
        self._non_negative = non_negative
        self._operands = cache(lambda instruction: instruction.operands)
        self._body = cache(lambda block: block.body)
        self._incoming = cache(lambda source, block: [(phi, phi.value_from(source)) for phi in block.phis])
        self._access_size = cache(_access_size)
        self._stops = cache(
            lambda instruction: has_side_effects(instruction) or instruction.opcode == "alloca"
        )
        self._results: dict[tuple[Instruction, tuple[Linear, ...]], tuple[Linear | None, list[NoWrap]]] = {}
        self.restart({})

    def restart(self, given: dict[Value, Linear]) -> None:
        self._outside = dict(given)
        self._values: dict[Value, Known] = {}
        self._writes: list[Write] = []
        self._assumptions: list[NoWrap] = []
        self.bytes_written = 0

    def blocks_after(self, start: Block) -> Iterator[Block]:
        """Yields each block as it is entered. The caller must stop before any that dominates `start` is run."""
        block = start
        while following := self._successor(block.terminator):
            self._values |= {phi: self.value(value) for phi, value in self._incoming(block, following)}
            yield (block := following)
            if not all(map(self._execute, self._body(block))):
                return

    def state(self, block: Block) -> State:
        return State(block, dict(self._values), list(self._writes), list(self._assumptions))

    def value(self, value: Value) -> Known:
        return self._values[value] if value in self._values else self.outside(value)

    def outside(self, value: Value, depth: int = _OUTSIDE_DEPTH) -> Linear:
        """The form of a value from before the start.

        A value from before the start is a symbol, unless it follows from the count or is another plus a number.
        """
        if value not in self._outside:
            form, assumed = None, len(self._assumptions)
            if _is_word(value) and (number := value.integer) is not None:
                form = Linear(constant=number)
            elif depth and isinstance(value, Instruction) and value.opcode not in ("phi", "load"):
                operands = [self.outside(operand, depth - 1) for operand in value.operands]
                if sum(bool(operand.terms) for operand in operands) <= 1:
                    form = self._compute(value, operands)
            if form is None or len(self._assumptions) > assumed:
                form = Linear({Term(value): 1})
            del self._assumptions[assumed:]
            self._outside[value] = form
        return self._outside[value]

    def _successor(self, branch: Instruction) -> Block | None:
        if branch.opcode not in ("br", "switch"):
            return None
        if not (condition := branch.condition):
            return branch.successors[0]
        decided = self.value(condition)
        if not isinstance(decided, Linear) or decided.terms:
            return None
        if branch.opcode == "br":
            return branch.successors[decided.constant == 0]
        return next(
            (to for case, to in branch.cases if case.integer == decided.constant), branch.successors[0]
        )

    def _execute(self, instruction: Instruction) -> bool:
        operands = [self.value(operand) for operand in self._operands(instruction)]
        if instruction.opcode in ("load", "store"):
            return self._access(instruction, operands)
        if isinstance(instruction, Call) and instruction.intrinsic in ("memcpy", "memmove"):
            return not is_barrier(instruction) and self._block_copy(instruction, operands)
        forms = tuple(operand for operand in operands if isinstance(operand, Linear))
        self._values[instruction] = self._recall(instruction, forms) if len(forms) == len(operands) else None
        return not self._stops(instruction)

    def _recall(self, instruction: Instruction, operands: tuple[Linear, ...]) -> Linear | None:
        if known := self._results.get((instruction, operands)):
            self._assumptions += known[1]
            return known[0]
        before = len(self._assumptions)
        result = self._compute(instruction, list(operands))
        self._results[instruction, operands] = result, self._assumptions[before:]
        return result

    def _access(self, access: Instruction, operands: list[Known]) -> bool:
        address, content, size = operands[-1], operands[0], self._access_size(access)
        if not isinstance(address, Linear) or content is None or not size:
            return False
        if access.opcode == "load":
            self._values[access] = Read(address, size, len(self._writes))
        else:
            self._write(Write(address, size, content, self._operands(access)[0]))
        return True

    def _write(self, write: Write) -> None:
        self._writes.append(write)
        self.bytes_written += write.size

    def _block_copy(self, call: Call, operands: list[Known]) -> bool:
        target, source, size = *operands[:2], call.arguments[2].integer
        if not (isinstance(target, Linear) and isinstance(source, Linear) and size and size > 0):
            return False
        self._write(Write(target, size, Read(source, size, len(self._writes)), call))
        return True

    def _compute(self, instruction: Instruction, operands: list[Linear]) -> Linear | None:
        opcode = instruction.opcode
        if opcode == "select" and not operands[0].terms:
            return operands[1 if operands[0].constant else 2]
        if not _is_word(instruction) or not all(map(_is_word, instruction.operands)) or not operands:
            return None
        if opcode == "getelementptr":
            return self._element(instruction, operands)
        bits = instruction.operands[0].type.bits
        if opcode == "icmp":
            return self._compare(instruction.predicate, operands[0], operands[1], bits)
        if opcode in ("zext", "sext"):
            return wrapped(self._extend(operands[0], bits, opcode == "sext"), instruction.type.bits)
        if opcode in ("trunc", "ptrtoint") or (opcode == "freeze" and not operands[0].terms):
            return wrapped(operands[0], instruction.type.bits)
        result = _arithmetic(opcode, operands[0], operands[1], bits) if len(operands) == 2 else None
        return None if result is None else wrapped(result, bits)

    def _element(self, instruction: Instruction, operands: list[Linear]) -> Linear:
        indices = zip(operands[1:], instruction.operands[1:], strict=True)
        extended = [self._extend(index, value.type.bits, True) for index, value in indices]
        return operands[0] + offset_in(instruction.indexed_type, extended)

    def _extend(self, form: Linear, bits: int, signed: bool) -> Linear:
        if bits == 64:
            return form
        if not form.terms:
            return form if signed else Linear(constant=form.constant % (1 << bits))
        if self._non_negative and bits >= _INDEX_BITS:
            symbols = _as_signed(form, bits, False)
            self._assumptions.append(NoWrap(symbols + form.constant, bits - 1, False))
            return symbols + form.constant
        symbols = _as_signed(form, bits, signed)
        (term, factor), *others = symbols.terms.items()
        if others or factor != 1 or form.constant or term.value.type.bits != bits:
            self._assumptions.append(NoWrap(symbols + form.constant, bits, signed))
        return symbols + form.constant

    def _compare(self, predicate: str, left: Linear, right: Linear, bits: int) -> Linear | None:
        if left.terms != right.terms:
            return None
        signed, numbers = predicate[0] == "s", [left.constant, right.constant]
        if not left.terms:
            numbers = numbers if signed else [number % (1 << bits) for number in numbers]
        elif predicate not in ("eq", "ne"):
            self._assumptions += (
                NoWrap(_as_signed(left, bits, signed) + each, bits, signed) for each in numbers
            )
        return Linear(constant=-_RELATIONS[predicate[-2:]](*numbers))


def wrapped(form: Linear, bits: int) -> Linear:
    """The one spelling of all the forms that agree with this one in so many bits."""
    if bits == 64:
        return form
    half = 1 << bits - 1
    return _as_signed(form, bits, False) + ((form.constant + half) % (2 * half) - half)


def _as_signed(form: Linear, bits: int, signed: bool) -> Linear:
    """The form's terms, extended as `signed` says where that makes no difference within so many bits."""
    total = Linear()
    for term, factor in form.terms.items():
        width = term.value.type.bits
        total += Linear({Term(term.value, signed and width < 64) if width >= bits else term: factor})
    return total


def _arithmetic(opcode: str, left: Linear, right: Linear, bits: int) -> Linear | None:
    if opcode in ("add", "sub"):
        return left + right if opcode == "add" else left - right
    if right.terms:
        return None
    number, unsigned = right.constant, right.constant % (1 << bits)
    if opcode == "mul" or (opcode == "shl" and unsigned < bits):
        return left * (number if opcode == "mul" else 1 << number)
    if opcode == "xor" and number == -1:
        return left * -1 - 1
    if left.terms:
        return None
    if opcode in _BITWISE:
        return Linear(constant=_BITWISE[opcode](left.constant, number))
    dividend = left.constant if opcode in ("ashr", "sdiv", "srem") else left.constant % (1 << bits)
    if opcode in ("lshr", "ashr") and unsigned < bits:
        return Linear() + (dividend >> number)
    if opcode in ("udiv", "urem", "sdiv", "srem") and dividend >= 0 and number > 0:
        return Linear() + divmod(dividend, number)[opcode.endswith("rem")]
    return None


def _access_size(access: Instruction) -> int:
    """The size of a plain access of whole bytes, and otherwise 0."""
    kind = access.accessed_type
    return kind.size if access.is_plain_access and kind.bits == 8 * kind.size else 0


def _is_word(value: Value) -> bool:
    kind = value.type
    return kind == value.context.ptr or (kind.is_integer and kind.bits <= 64)
