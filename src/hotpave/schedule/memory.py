"""Whether two accesses can touch the same bytes."""

from dataclasses import dataclass
from typing import NamedTuple

# A type, and the offset of the access within it.
TypeAt = tuple[str, int]


class Address(NamedTuple):
    base: int | str  # a register or a symbol
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class TypeTag:
    """C's aliasing rule for one access."""

    path: tuple[TypeAt, ...]  # from the outermost structure in to the scalar, and on to `char`
    scalar: str

    def allows(self, other: "TypeTag") -> bool:
        if self.path[-1][0] != other.path[-1][0]:
            return True  # the types of two languages
        for outer, inner in ((self, other), (other, self)):
            base, offset = inner.path[0]
            for member, position in outer.path:
                if member == base:
                    return position == offset or member in (outer.scalar, inner.scalar)
        return False


@dataclass(frozen=True, slots=True)
class Access:
    ordered: bool = False  # volatile, atomic or unknown
    constant: bool = False  # nothing writes there
    dereferenceable: bool = False
    spill: bool = False  # the program has no pointer to it
    within: str | None = None  # a variable; those with different names do not overlap
    tag: TypeTag | None = None
    lead: int = 0  # so many bytes before it belong to the same structure


def may_overlap(first: Access, second: Access, *, retypes: bool = False) -> bool:
    """`retypes` says that the later one is a store, which may give the memory a new type."""
    if first.ordered or second.ordered:
        return True
    if first.constant or second.constant or first.spill != second.spill:
        return False
    if first.within and second.within and first.within != second.within:
        return False
    return retypes or not (first.tag and second.tag) or first.tag.allows(second.tag)


def apart(first: Address | None, second: Address | None) -> bool:
    """Both addresses must be meant at the same point of the program."""
    if first is None or second is None or first.base != second.base:
        return False
    return first.offset + first.size <= second.offset or second.offset + second.size <= first.offset
