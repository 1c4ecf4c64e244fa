"""Bounds on cursors: pointers and indices that advance by varying amounts, as in `if (keep) *out++ = x`."""

from typing import NamedTuple

from hotpave.analysis.induction import Affine
from hotpave.analysis.linear import Decomposer, Linear, NoWrap, Term, linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Phi, Value

_LONGEST_STEP = 64


class Fastest(NamedTuple):
    """Bounds on a cursor's address: not before `address.start`, nor more than `lead` bytes beyond `address`."""

    address: Affine
    lead: int


def fastest_cursor(form: Linear, loop: Loop) -> Fastest | None:
    """Bounds an address by what it would be if its cursor took the longest step in every iteration."""
    moving = [(term, factor) for term, factor in form.terms.items() if term.value in loop]
    if len(moving) != 1 or moving[0][1] < 0 or len(loop.entries) != 1:
        return None
    ((term, factor),) = moving
    for cursor in (phi for phi in loop.header.phis if phi.type == term.value.type):
        advances = _Advances(cursor, loop)
        lead, step = advances.most([term.value]), advances.most([cursor.value_from(b) for b in loop.latches])
        if lead is None or step is None:
            continue
        start, bits = linear(cursor.value_from(loop.entries[0]), signed=term.signed), cursor.type.bits
        stride = Linear(constant=step)
        no_wrap = (NoWrap(start + lead, bits, term.signed, step=stride),) if bits < 64 else ()
        return Fastest(
            Affine(form + (start - Linear({term: 1})) * factor, stride * factor, no_wrap), lead * factor
        )
    return None


class _Advances:
    def __init__(self, cursor: Phi, loop: Loop) -> None:
        self._loop = loop
        self._type = cursor.type
        self._forms = Decomposer()
        self._known: dict[Value, int | None] = {cursor: 0}

    def most(self, values: list[Value]) -> int | None:
        """How far any of them can lie beyond the cursor, if none ever lies before it."""
        farthest = 0
        for value in values:
            if value not in self._known:
                # An inner loop that leads back to this value could advance it without limit.
                self._known[value] = None
                self._known[value] = self._advance(value)
            if (advance := self._known[value]) is None or advance > _LONGEST_STEP:
                return None
            farthest = max(farthest, advance)
        return farthest

    def _advance(self, value: Value) -> int | None:
        if value not in self._loop or (isinstance(value, Phi) and value.block is self._loop.header):
            return None
        if value.opcode in ("phi", "select"):
            return self.most(value.operands[value.opcode == "select" :])
        form = self._forms.modular(value)
        total, bases = form.constant, 0
        for term, factor in form.terms.items():
            is_base = term.value.type == self._type and term.value.opcode in ("phi", "select")
            part = self.most([term.value]) if is_base else largest_value(term)
            if part is None or factor < 0:
                return None
            total, bases = total + part * factor, bases + is_base * factor
        return total if bases == 1 and form.constant >= 0 else None


def largest_value(term: Term) -> int | None:
    """The most that a term can be which is never negative, such as a byte or a masked index."""
    value = term.value
    if not value.type.is_integer:
        return None
    largest = (1 << value.type.bits) - 1
    if value.opcode in ("and", "urem", "lshr") and (right := value.operands[1].unsigned):
        largest = {"and": right, "urem": right - 1, "lshr": largest >> min(right, 64)}[value.opcode]
    return None if term.signed and largest >> value.type.bits - 1 else largest
