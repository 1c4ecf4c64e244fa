"""Loads that look a value up in a table, and the entries of the tables that never change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from hotpave.analysis.linear import Linear, Term
from hotpave.ir import Constant, Type, Value, Variable


@dataclass(frozen=True)
class Table:
    """A table whose entry of type `kind` lies at `origin + index * scale`, the index extended as `signed` says."""

    origin: Linear
    scale: int
    signed: bool
    kind: Type

    @cached_property
    def content(self) -> Value | None:
        """The initializer, if the table is a constant that nothing can replace."""
        base = self.origin.base
        if len(self.origin.terms) > 1 or not isinstance(base, Variable) or not base.is_constant:
            return None
        return None if base.is_interposable else base.initializer

    def entry(self, index: int, bits: int) -> int | None:
        """The entry for an index of so many bits, both unsigned. None if it is not known, or outside the table."""
        return _read(self.content, self.origin.constant + self.offset(index, bits), self.kind)

    def offset(self, index: int, bits: int) -> int:
        return (index - self.signed * (index >> bits - 1 << bits)) * self.scale


def as_lookup(address: Linear, kind: Type, varies: Callable[[Value], bool]) -> tuple[Table, Value] | None:
    """The table and the index, if just one integer in the address varies."""
    indices = [term for term in address.terms if varies(term.value)]
    if len(indices) != 1 or not indices[0].value.type.is_integer or not kind.is_integer:
        return None
    index: Term = indices[0]
    scale = address.terms[index]
    return Table(address - Linear({index: scale}), scale, index.signed, kind), index.value


def _read(constant: Value | None, offset: int, wanted: Type) -> int | None:
    while isinstance(constant, Constant) and 0 <= offset < (kind := constant.type).stride:
        if kind.kind == "array":
            index, offset = divmod(offset, kind.element.stride)
        elif kind.kind == "struct":
            index = max(each for each in range(len(kind.fields)) if kind.field_offset(each) <= offset)
            offset -= kind.field_offset(index)
        else:
            return constant.unsigned if kind == wanted and not offset else None
        constant = constant.element(index)
    return None
