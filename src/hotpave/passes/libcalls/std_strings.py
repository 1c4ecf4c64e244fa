"""Members of libstdc++'s std::string, for a few characters and a string with room for them.

Such a string holds a pointer, a length, and either 16 bytes of its own to point to or the capacity.
"""

from hotpave.analysis.texts import constant_text
from hotpave.ir import Builder, Value
from hotpave.passes.libcalls.short_strings import copy_few
from hotpave.passes.libcalls.shortcuts import Shortcut
from hotpave.rewrite.moves import Lengths

_LENGTH, _STORAGE = 8, 16
_OWN_CAPACITY = 15
FEW = 32


def append(path: Shortcut, string: Value, source: Value, count: Value) -> Value:
    _replace_end(path, string, _length(path.builder, string), source, count)
    return string


def assign(path: Shortcut, string: Value, other: Value) -> None:
    builder = path.builder
    path.require(builder.icmp("ne", string, other))
    _replace_end(path, string, builder.context.i64.zero, _data(builder, other), _length(builder, other))


def replace(
    path: Shortcut, string: Value, start: Value, removed: Value, source: Value, count: Value
) -> Value:
    builder = path.builder
    path.require(builder.icmp("eq", builder.add(start, removed), _length(builder, string)))
    _replace_end(path, string, start, source, count)
    return string


def differs(path: Shortcut, string: Value, literal: Value) -> Value:
    """Stands for `compare` with a constant where only equality matters."""
    builder, text = path.builder, constant_text(literal) or b""
    unequal, entry = builder.icmp("ne", _length(builder, string), len(text)), builder.block
    if text:
        same_length = builder.function.add_block("string.same_length", after=entry)
        done = builder.function.add_block("string.compared", after=same_length)
        builder.branch(unequal, done, same_length)
        builder.place = same_length
        characters = builder.load(builder.context.integer(8 * len(text)), _data(builder, string))
        other_text = builder.icmp("ne", builder.freeze(characters), int.from_bytes(text, "little"))
        builder.jump(done)
        builder.place = done
        unequal = builder.phi(unequal.type, [(unequal, entry), (other_text, same_length)])
    return builder.resize(unequal, path.call.type)


def _replace_end(path: Shortcut, string: Value, start: Value, source: Value, count: Value) -> None:
    """Replaces a string's characters from `start` on.

    The source may lie in the string itself: all of it is loaded before any is stored.
    """
    builder, context = path.builder, string.context
    data, storage, length = (
        _data(builder, string),
        builder.offset(string, _STORAGE),
        builder.add(start, count),
    )
    capacity = builder.select(
        builder.icmp("eq", data, storage), _OWN_CAPACITY, builder.load(context.i64, storage, 8)
    )
    path.require(builder.icmp("ule", count, FEW), builder.icmp("ule", length, capacity))
    copy_few(builder, builder.offset(data, start), source, count, Lengths(0, FEW))
    builder.store(length, builder.offset(string, _LENGTH), 8)
    builder.store(context.i8.zero, builder.offset(data, length))


def _data(builder: Builder, string: Value) -> Value:
    return builder.load(builder.context.ptr, string, 8)


def _length(builder: Builder, string: Value) -> Value:
    return builder.load(builder.context.i64, builder.offset(string, _LENGTH), 8)
