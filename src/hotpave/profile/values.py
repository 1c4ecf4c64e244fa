"""Usual values, ranges and strides. runtime/probes/values.c keeps a histogram for each value that is watched."""

from collections.abc import Callable, Sequence

from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.induction import Induction
from hotpave.analysis.invariants import Invariants, name_of
from hotpave.analysis.loops import Loops
from hotpave.ir import Builder, Constant, Function, Instruction, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.value_profile import SMALL, Histogram, ValueProfile
from hotpave.profile.probe import Counters, Probe, Reader
from hotpave.rewrite.distances import expose_distances
from hotpave.rewrite.edges import can_redirect, ensure_preheader

# The layout of `struct histogram`.
_TOTAL, _REPEATS, _FITS, _SLOTS, _WORDS = 0, 1, 4, 7, 23
_WIDTHS = (8, 16, 32)

_LEAST_SHARE = 0.05
"""Rarer values are of no use to a pass, so they are not kept."""
_MOST_STRIDES = 8


def instrument(function: Function, profile: FunctionProfile, counters: Counters) -> Reader | None:
    expose_distances(function)
    loops = Loops(function)
    ran = [block for block in loops.cfg.blocks if profile.blocks.get(block.name)]
    instructions = [instruction for block in ran for instruction in block if instruction.site]
    watched_scopes = [
        (s.loop, s.roots) for s in Invariants(loops).scopes() if s.loop and s.loop.header in ran
    ]
    irregular = _irregular_loads(loops, instructions)
    irregular.sort(key=lambda load: -profile.blocks[load.block.name])

    def watch(place: Instruction, value: Value, routine: str = "hotpave_watch_value") -> int:
        return _watch(Builder(place), counters, value, routine)

    arguments = {name_of(a): watch(function.entry.start, a) for a in function.arguments if _is_watchable(a)}
    divisors = {
        each.site or 0: watch(each, each.operands[1])
        for each in instructions
        if each.opcode in DIVISIONS and _is_watchable(each.operands[1])
    }
    strides = {
        load.site or 0: watch(load, load.address, "hotpave_watch_stride")
        for load in irregular[:_MOST_STRIDES]
    }
    invariants = {}
    for old, roots in watched_scopes:
        loop = Loops(function).headed_by(old.header)
        if all(can_redirect(entry, loop.header) for entry in loop.entries):
            place = ensure_preheader(loop).entries[0].terminator
            invariants[loop.site or 0] = {
                name: watch(root.next if isinstance(root, Instruction) and root in loop else place, root)
                for name, root in roots.items()
            }
    if not (arguments or divisors or strides or invariants):
        return None

    def is_public(value: int) -> bool:
        return abs(value) < SMALL or bool(counters.program and value in counters.program.constants)

    def read(words: Sequence[int]) -> dict[str, object]:
        def seen(index: int) -> Histogram:
            return histogram(words[index : index + _WORDS], is_public)

        values = ValueProfile(
            arguments={name: seen(index) for name, index in arguments.items()},
            invariants={site: {n: seen(i) for n, i in roots.items()} for site, roots in invariants.items()},
            divisors={site: seen(index) for site, index in divisors.items()},
            strides={site: seen(index) for site, index in strides.items()},
        )
        return {"values": values}

    return read


def histogram(words: Sequence[int], is_public: Callable[[int], bool]) -> Histogram:
    """The only way from the counters into a profile, so here training data is left behind."""
    signed = [(word + (1 << 63)) % (1 << 64) - (1 << 63) for word in words]
    total = signed[_TOTAL]
    slots = zip(signed[_SLOTS::2], signed[_SLOTS + 1 :: 2], strict=True)
    # Threads count without locks, so a count may be a little off, and a value may sit in two slots.
    usual = {v: min(n, total) for v, n in slots if n > 0 and n >= _LEAST_SHARE * total and is_public(v)}
    return Histogram(
        total=total,
        usual=tuple(sorted(usual.items(), key=lambda pair: (-pair[1], pair[0]))),
        repeats=min(signed[_REPEATS], total),
        fits={bits: min(signed[_FITS + index], total) for index, bits in enumerate(_WIDTHS)},
    )


def _is_watchable(value: Value) -> bool:
    return value.type.is_integer and value.type.bits <= 64 and not isinstance(value, Constant)


def _irregular_loads(loops: Loops, instructions: list[Instruction]) -> list[Instruction]:
    """The loads in loops whose stride the code does not tell."""
    inductions = {loop: Induction(loop, assume=True) for loop in loops}
    found = []
    for load in instructions:
        if load.opcode == "load" and (loop := loops.around(load.block)):
            address = inductions[loop].affine(load.address)
            if not address or address.stride is None:
                found.append(load)
    return found


def _watch(builder: Builder, counters: Counters, value: Value, routine: str) -> int:
    context, index = builder.context, counters.allocate(_WORDS)
    callee = builder.function.module.runtime_function(
        routine, context.void.function(context.ptr, context.i64)
    )
    builder.call(callee, counters.address(builder, index), builder.resize(value, context.i64, signed=True))
    return index


PROBE = Probe("values", instrument, runtime=("values.c",))
