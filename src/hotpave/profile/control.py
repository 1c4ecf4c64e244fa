"""Mispredictions, paths and trip counts. runtime/probes/control.c holds the simulated predictor."""

from collections.abc import Sequence

from hotpave.analysis.choices import choice_kind
from hotpave.analysis.loops import Loops
from hotpave.ir import Builder, Function, Instruction, Value
from hotpave.ir.builder import Operand
from hotpave.model.control_profile import ControlProfile, Outcomes
from hotpave.model.profile import FunctionProfile
from hotpave.profile.bursts import add_ticks, during_bursts
from hotpave.profile.iterations import EdgeProbes, count_paths, count_trips
from hotpave.profile.probe import Counters, Probe, Reader
from hotpave.rewrite.edges import split_block
from hotpave.rewrite.selects import is_taken

# The layout of `struct outcomes`.
_RUNS, _TAKEN, _MISPREDICTED, _WORDS = 0, 1, 2, 4


def instrument(function: Function, profile: FunctionProfile, counters: Counters) -> Reader | None:
    loops = Loops(function)
    ran = dict.fromkeys(block for block in loops.cfg.blocks if profile.blocks.get(block.name))
    watched = {
        block.terminator: own
        for block in ran
        if (own := [each for each in block if each.site and _decides(each, bool(loops.around(block)))])
    }
    if not watched:
        return None
    edges, visited = (
        EdgeProbes(),
        {site: loop for loop in loops if loop.header in ran and (site := loop.site)},
    )
    trips = {site: count_trips(loop, counters, edges) for site, loop in visited.items()}
    paths = {site: read for site, loop in visited.items() if (read := count_paths(loop, counters, edges))}
    add_ticks(loops.cfg)
    edges.write()
    records = {}
    for terminator, instructions in watched.items():
        place = during_bursts(terminator)
        for each in instructions:
            records[each.site or 0] = _watch(each, place, counters)

    def read_all(words: Sequence[int]) -> dict[str, object]:
        control = ControlProfile(
            branches={site: _outcomes(words[at : at + _WORDS]) for site, at in records.items() if words[at]},
            paths={site: seen for site, read in paths.items() if (seen := read(words))},
            trips={site: counts for site, read in trips.items() if (counts := read(words)).visits},
        )
        return {"control": control}

    return read_all


def _decides(instruction: Instruction, in_loop: bool) -> bool:
    if instruction.is_terminator:
        return bool(instruction.condition)
    kind = choice_kind(instruction)
    return kind == "select" or (bool(kind) and in_loop)


def _outcomes(words: Sequence[int]) -> Outcomes:
    """Threads count without locks, so a part may exceed the whole."""
    runs = words[_RUNS]
    return Outcomes(runs=runs, taken=min(words[_TAKEN], runs), mispredicted=min(words[_MISPREDICTED], runs))


def _watch(instruction: Instruction, place: Instruction, counters: Counters) -> int:
    builder, index, context = Builder(place), counters.allocate(_WORDS), place.context
    arguments: list[Operand]
    if instruction.is_terminator:
        bits = max(len(instruction.block.successors) - 1, 1).bit_length()
        routine, arguments = "hotpave_watch_branch", [_successor_number(instruction, place), bits]
    else:
        taken = builder.freeze(is_taken(builder, instruction))
        routine, arguments = "hotpave_watch_choice", [builder.resize(taken, context.i32)]
    signature = context.void.function(context.ptr, *[context.i32] * len(arguments))
    callee = place.function.module.runtime_function(routine, signature)
    builder.call(callee, counters.address(builder, index), *arguments)
    return index


def _successor_number(branch: Instruction, place: Instruction) -> Value:
    condition, number = branch.condition, branch.context.i32
    assert condition
    if branch.opcode == "br":
        builder = Builder(place)
        return builder.resize(builder.not_(condition), number)
    head = place.block
    rest, jump = split_block(place, "numbered"), head.terminator
    stand_ins = {target: head.function.add_block("case", after=head) for target in branch.block.successors}
    cases = {value.integer or 0: stand_ins[target] for value, target in branch.cases}
    Builder(jump).switch(condition, stand_ins[branch.successors[0]], cases)
    jump.erase()
    for block in stand_ins.values():
        Builder(block).jump(rest)
    return Builder(rest).phi(
        number, [(number.constant(n), each) for n, each in enumerate(stand_ins.values())]
    )


PROBE = Probe("control", instrument, runtime=("control.c",))
