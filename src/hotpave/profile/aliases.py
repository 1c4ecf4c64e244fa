"""Which hot stores write what a hot load of the same loop then reads."""

from collections.abc import Sequence

from hotpave.analysis.aliasing import may_clobber
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Builder, Function, Instruction
from hotpave.ir.builder import Operand
from hotpave.model.alias_profile import AliasProfile, LoadAliases
from hotpave.model.profile import FunctionProfile
from hotpave.profile.probe import Counters, Probe, Reader

_MOST_ACCESSES = 96
"""Of each kind in a function. The counters grow with its square."""


def instrument(function: Function, profile: FunctionProfile, counters: Counters) -> Reader | None:
    loads, stores = _candidates(function)
    if not loads:
        return None
    row = 1 + len(stores)
    first = counters.allocate(len(loads) * row)
    context, module = function.context, function.module
    # Not among the counters, which are shared with other processes, whose clocks differ.
    times = module.add_variable(f"hotpave.load_times.{first}", context.i64.array(len(loads)))
    times.initializer, times.linkage = times.value_type.zero, "internal"

    def watch(access: Instruction, *arguments: Operand) -> None:
        builder = Builder(access)
        values = [context.i32.constant(each) if isinstance(each, int) else each for each in arguments]
        values[:0] = (
            builder.resize(access.address, context.i64),
            context.i64.constant(access.accessed_type.size),
        )
        signature = context.void.function(*(value.type for value in values))
        builder.call(module.runtime_function(f"hotpave_watch_{access.opcode}", signature), *values)

    for number, store in enumerate(stores):
        watch(store, counters.label(first + number))
    for number, load in enumerate(loads):
        builder = Builder(load)
        words = counters.address(builder, first + number * row)
        watch(load, builder.offset(times, number, context.i64), words, counters.label(first), len(stores))
    load_sites, store_sites = ([access.site or 0 for access in kind] for kind in (loads, stores))

    def read(words: Sequence[int]) -> dict[str, object]:
        seen = {}
        for number, site in enumerate(load_sites):
            runs, *counts = words[first + number * row : first + (number + 1) * row]
            hits = {store: count for store, count in zip(store_sites, counts, strict=True) if count}
            seen[site] = LoadAliases(runs=runs, stores=hits)
        return {"aliases": AliasProfile(loads=seen)}

    return read


def _candidates(function: Function) -> tuple[list[Instruction], list[Instruction]]:
    """The hottest loads and stores that share a loop and may overlap."""
    loops = Loops(function)
    frequencies = Frequencies(loops.cfg)
    nest: dict[Instruction, Loop] = {
        access: loop
        for loop in loops
        if not loop.parent
        for access in loop.instructions
        if access.is_plain_access and access.site and frequencies.count(access.block)
    }
    by_heat = sorted(nest, key=lambda access: -frequencies.count(access.block))
    loads, stores = (
        [each for each in by_heat if each.opcode == kind][:_MOST_ACCESSES] for kind in ("load", "store")
    )

    def meet(store: Instruction, load: Instruction) -> bool:
        return nest[store] is nest[load] and may_clobber(store, load)

    loads = [load for load in loads if any(meet(store, load) for store in stores)]
    return loads, [store for store in stores if any(meet(store, load) for load in loads)]


PROBE = Probe("aliases", instrument, runtime=("aliases.c",))
