"""Packs small integers side by side into a word."""

from collections.abc import Sequence
from functools import reduce

from hotpave.ir import Block, Builder, Instruction, Phi, Value

_MOST_PHIS = 4


def pack(builder: Builder, parts: Sequence[Value]) -> Value:
    """Packs integers into one word, the first in the lowest bits."""
    bits = parts[0].type.bits
    word = builder.context.integer(bits * len(parts))
    wide = [builder.resize(builder.freeze(part), word) for part in parts]
    return reduce(builder.or_, (builder.binary("shl", part, at * bits) for at, part in enumerate(wide)))


def keep_packed(word: Value, parts: Sequence[Value]) -> None:
    """Makes variables that are packed at each use live in one word, which is packed only when they change."""
    made: dict[tuple[Value, ...], Phi] = {}
    at_ends: dict[tuple[tuple[Value, ...], Block], Value] = {}

    def packed_phi(values: tuple[Value, ...]) -> Phi | None:
        phis = [value for value in values if isinstance(value, Phi) and value.type.is_integer]
        if values in made or len(made) == _MOST_PHIS or len(phis) < len(values):
            return made.get(values)
        if len({phi.block for phi in phis}) > 1 or any(
            _ends_block(each) for phi in phis for each in phi.operands
        ):
            return None
        made[values] = packed = Builder(phis[0].block).phi(word.type, name="packed")
        for _, source in phis[0].incoming:
            incoming = tuple(phi.value_from(source) for phi in phis)
            if (incoming, source) not in at_ends:
                at_ends[incoming, source] = packed_phi(incoming) or pack(Builder(source.terminator), incoming)
            packed.add(at_ends[incoming, source], source)
        return packed

    if result := packed_phi(tuple(parts)):
        word.replace_uses(result)
    for phis, packed in made.items():
        builder = Builder(packed.block.start)
        for at, phi in enumerate(phis):
            phi.replace_uses(builder.resize(builder.binary("lshr", packed, at * phi.type.bits), phi.type))


def _ends_block(value: Value) -> bool:
    return isinstance(value, Instruction) and value.is_terminator
