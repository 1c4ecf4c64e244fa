"""The functions of <string.h> for strings that end, or differ, within one window of 16 or 32 bytes.

Each takes a shortcut, the window's size and the call's arguments, and gives the result. A window is read only
if it lies in the page of its first byte, which the library would read too.
"""

from hotpave.analysis.cpu import has_masks
from hotpave.analysis.texts import constant_text, only_tested_for_zero
from hotpave.ir import Builder, Value
from hotpave.passes.libcalls.shortcuts import Shortcut
from hotpave.rewrite.lanes import in_runs
from hotpave.rewrite.moves import WIDTHS, Lengths, write_copy
from hotpave.rewrite.speculative_loads import speculative_load, within_granule

_CASE_BIT = 0x20


def strlen(path: Shortcut, size: int, string: Value) -> Value:
    return _first(path, path.builder.icmp("eq", _window(path, size, string), 0))


def strchr(path: Shortcut, size: int, string: Value, wanted: Value) -> Value:
    builder, window = path.builder, _window(path, size, string)
    stops = builder.or_(builder.icmp("eq", window, 0), _equal(builder, window, wanted))
    place = builder.offset(string, _first(path, stops))
    byte = builder.load(builder.context.i8, place)
    return builder.select(builder.icmp("eq", byte, builder.resize(wanted, byte.type)), place, place.type.zero)


def memchr(path: Shortcut, size: int, start: Value, wanted: Value, count: Value) -> Value:
    builder = path.builder
    path.require(builder.icmp("ne", count, 0))
    index = _first_or_size(builder, _equal(builder, _window(path, size, start), wanted))
    path.require(builder.icmp("ult", _clamped(builder, index, count), size))
    return builder.select(builder.icmp("ult", index, count), builder.offset(start, index), start.type.zero)


def strspn(path: Shortcut, size: int, string: Value, members: Value) -> Value:
    inside = in_runs(path.builder, _window(path, size, string), constant_text(members) or b"")
    return _first(path, path.builder.not_(inside))


def strcspn(path: Shortcut, size: int, string: Value, members: Value) -> Value:
    stops = (constant_text(members) or b"") + b"\0"
    return _first(path, in_runs(path.builder, _window(path, size, string), stops))


def strpbrk(path: Shortcut, size: int, string: Value, members: Value) -> Value:
    builder = path.builder
    place = builder.offset(string, strcspn(path, size, string, members))
    ended = builder.icmp("eq", builder.load(builder.context.i8, place), 0)
    return builder.select(ended, place.type.zero, place)


def strcmp(path: Shortcut, size: int, left: Value, right: Value, count: Value | None = None) -> Value:
    """The fast path of `strcmp`, or with a count of `strncmp`."""
    difference = path.builder.sub(*_deciding_bytes(path, size, left, right, count))
    if size == 1:
        path.require(path.builder.icmp("ne", difference, 0))
    return difference


def strcasecmp(path: Shortcut, size: int, left: Value, right: Value, count: Value | None = None) -> Value:
    """Tells only whether the strings differ. Bytes that some locale may take for one letter go to the library."""
    builder = path.builder
    one, other = _deciding_bytes(path, size, left, right, count)
    difference = builder.binary("xor", one, other)
    are_ascii = builder.icmp("ult", builder.or_(one, other), 128)
    decided = builder.and_(are_ascii, builder.icmp("ne", builder.and_(difference, ~_CASE_BIT), 0))
    path.require(decided if size == 1 else builder.or_(decided, builder.icmp("eq", difference, 0)))
    return difference


def memcmp(path: Shortcut, size: int, left: Value, right: Value, count: Value) -> Value:
    """The fast path of `memcmp`. It branches on the count and the addresses only, since the bytes may be secret."""
    builder = path.builder
    path.require(builder.icmp("ult", builder.sub(count, 1), size))
    index = _first_or_size(builder, builder.icmp("ne", _window(path, size, left), _window(path, size, right)))
    if only_tested_for_zero(path.call):
        return builder.resize(builder.icmp("ult", index, count), path.call.type)
    return builder.sub(*_bytes_at(builder, left, right, _clamped(builder, index, count)))


def strcpy(path: Shortcut, size: int, target: Value, source: Value) -> Value:
    stpcpy(path, size, target, source)
    return target


def stpcpy(path: Shortcut, size: int, target: Value, source: Value) -> Value:
    length = strlen(path, size, source)
    copy_few(path.builder, target, source, path.builder.add(length, 1), Lengths(1, size))
    return path.builder.offset(target, length)


def copy_few(builder: Builder, target: Value, source: Value, count: Value, lengths: Lengths) -> None:
    write_copy(builder, target, source, count, lengths, () if has_masks(builder.function) else WIDTHS)


def _window(path: Shortcut, size: int, start: Value) -> Value:
    path.require(within_granule(path.builder, start, size))
    return speculative_load(path.builder, start.context.i8.vector(size), start)


def _string_window(path: Shortcut, size: int, string: Value) -> Value:
    text = constant_text(string)
    if text is None:
        return _window(path, size, string)
    return string.context.i8.vector(size).constants(list(text[:size].ljust(size, b"\0")))


def _deciding_bytes(
    path: Shortcut, size: int, left: Value, right: Value, count: Value | None
) -> tuple[Value, Value]:
    """The first pair that differs, or else the last. A window of one byte gives the first pair."""
    builder = path.builder
    if count:
        path.require(builder.icmp("ne", count, 0))
    if size == 1:
        return _bytes_at(builder, left, right, left.context.i64.zero)
    one, other = _string_window(path, size, left), _string_window(path, size, right)
    stops = builder.or_(builder.icmp("ne", one, other), builder.icmp("eq", other, 0))
    if not count:
        return _bytes_at(builder, left, right, _first(path, stops))
    index = _clamped(builder, _first_or_size(builder, stops), count)
    path.require(builder.icmp("ult", index, size))
    return _bytes_at(builder, left, right, index)


def _equal(builder: Builder, window: Value, wanted: Value) -> Value:
    byte = builder.resize(wanted, builder.context.i8)
    return builder.icmp("eq", window, builder.splat(byte, window.type.lanes))


def _bits(builder: Builder, lanes: Value) -> Value:
    context = builder.context
    return builder.resize(builder.cast("bitcast", lanes, context.integer(lanes.type.lanes)), context.i64)


def _first(path: Shortcut, lanes: Value) -> Value:
    bits = _bits(path.builder, lanes)
    path.require(path.builder.icmp("ne", bits, 0))
    return path.builder.intrinsic("cttz", [bits.type], bits, 1)


def _first_or_size(builder: Builder, lanes: Value) -> Value:
    bits = builder.or_(_bits(builder, lanes), 1 << lanes.type.lanes)
    return builder.intrinsic("cttz", [bits.type], bits, 1)


def _clamped(builder: Builder, index: Value, count: Value) -> Value:
    return builder.intrinsic("umin", [index.type], index, builder.sub(count, 1))


def _bytes_at(builder: Builder, left: Value, right: Value, index: Value) -> tuple[Value, Value]:
    context = builder.context
    one, other = (builder.load(context.i8, builder.offset(each, index)) for each in (left, right))
    return builder.resize(one, context.i32), builder.resize(other, context.i32)
