"""Predication: turns branches that the processor cannot predict into selects.

      head              head
     /    \\             then, else    (accesses through selected addresses)
   then   else    =>    selects
     \\    /             join
      join

It also pins the selects that LLVM has made itself, which the code generator likes to turn back into branches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hotpave.analysis.choices import choice_kind
from hotpave.analysis.effects import DIVISIONS, is_libm_call
from hotpave.analysis.loops import Loops
from hotpave.ir import Block, Function, Instruction, Module
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_instructions
from hotpave.passes.predicate.hyperblocks import (
    Hyperblock,
    access_size,
    form_hyperblock,
    has_conditional_move,
)
from hotpave.passes.predicate.if_conversion import IfConverter
from hotpave.passes.predicate.preloading import preload
from hotpave.passes.predicate.preloads import preloads
from hotpave.rewrite.edges import can_redirect
from hotpave.rewrite.selects import KEEP_SELECTS, make_firm
from hotpave.rewrite.speculative_loads import speculation_obstacle

_MISS_CYCLES = 18
_INSTRUCTIONS_PER_CYCLE = 4
_PREDICTABLE = 0.02
_LOAD_CYCLES = 3
_SMALL_LOOP = 150


class _Schema(Schema):
    selects: bool = False
    preload: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    frequencies = loops.frequencies
    tried: dict[Change, bool] = {}
    for block in sorted(loops.cfg.blocks, key=frequencies.count, reverse=True):
        if not (site := next(filter(None, (each.site for each in reversed(block.instructions))), None)):
            continue
        region, runs = form_hyperblock(block, loops), frequencies.count(block)
        if isinstance(region, Hyperblock):
            yield from _with_preloading(_offer(site, region, runs, profile), block, loops, runs, tried)
        elif region and runs and _miss_rate(block.terminator, profile) >= 5 * _PREDICTABLE:
            yield Finding(site, obstacle=f"the branch is hard to predict, but {region}")
        if selects := _loose_selects(block):
            rate = max(_miss_rate(select, profile) for select in selects)
            doubt = (
                None if runs and rate >= 5 * _PREDICTABLE else "its selects would be predictable as branches"
            )
            # Most selects survive the code generator anyway.
            pinned = Finding(site, {"selects": True}, saving=runs * rate * _MISS_CYCLES / 4, doubt=doubt)
            yield from _with_preloading(pinned, block, loops, runs, tried)


def _with_preloading(
    finding: Finding, block: Block, loops: Loops, runs: float, tried: dict[Change, bool]
) -> Iterator[Finding]:
    """Whether a load can be made early shows only in the converted loop, so that is tried on a copy, once a site."""
    loop = loops.around(block)
    if loop and loop.is_innermost and len(loop.instructions) <= _SMALL_LOOP and not finding.doubt:
        parameters = {**finding.parameters, "preload": True}
        change = Change(name="predicate", site=finding.site, parameters=parameters)
        if change not in tried:
            copy = Module.parse(block.function.module.bitcode()).function(block.function.name)
            tried[change] = bool(_predicate(copy, [change]).preloaded)
        if tried[change]:
            yield replace(finding, parameters=parameters, saving=finding.saving + runs * _LOAD_CYCLES)
    yield finding


def _offer(site: int, region: Hyperblock, runs: float, profile: FunctionProfile) -> Finding:
    rate = _miss_rate(region.head.terminator, profile)
    before = sum(share * _miss_rate(block.terminator, profile) for block, share in region.shares.items())
    # What leaves by a side exit was as hard to foresee before as it will be afterwards.
    after = min(1 - max(region.exits.values()), before * 0.7)
    idle = sum((1 - share) * _cost(block) for block, share in list(region.shares.items())[1:])
    added = idle + sum(len(target.phis) for target in region.exits) / 2
    saving = runs * ((before - after) * _MISS_CYCLES - added / _INSTRUCTIONS_PER_CYCLE)
    if not runs:
        return Finding(site, doubt="it never ran")
    if rate < _PREDICTABLE:
        return Finding(site, doubt=f"the branch is predictable: {rate:.1%} of its runs are mispredicted")
    if saving <= 0:
        return Finding(site, doubt="running both arms would cost more than the mispredictions do")
    return Finding(site, saving=saving)


def _cost(block: Block) -> int:
    return sum(3 if access_size(each) else 40 if _is_slow(each) else 1 for each in block.body)


def _is_slow(instruction: Instruction) -> bool:
    return instruction.opcode in DIVISIONS or is_libm_call(instruction)


def _miss_rate(decision: Instruction, profile: FunctionProfile) -> float:
    """A branch's rate of mispredictions. Without a sample, it is taken to be as random as its weights allow."""
    if not decision.condition:
        return 0.0
    if seen := profile.control.branches.get(decision.site or 0):
        return seen.miss_rate
    weights = decision.weights or [1, 1]
    return 1 - max(weights) / sum(weights) if sum(weights) else 0.0


def _loose_selects(block: Block) -> list[Instruction]:
    return [
        each
        for each in block
        if each.opcode == "select"
        and choice_kind(each)
        and has_conditional_move(each.type)
        and not each.metadata("unpredictable")
    ]


class _Counts(NamedTuple):
    blocks: int
    preloaded: int


def apply(function: Function, changes: Sequence[Change]) -> int:
    return _predicate(function, changes).blocks


def _predicate(function: Function, changes: Sequence[Change]) -> _Counts:
    named = {
        instruction.block: _Schema.of(change) for instruction, change in named_instructions(function, changes)
    }
    loops = Loops(function)
    converter, changed = IfConverter(function.entry), 0
    # Outer regions come first, and take the inner ones with them.
    for block in [block for block in loops.cfg.blocks if block in named]:
        if block not in loops.cfg.order:
            continue
        region = None if named[block].selects else form_hyperblock(block, loops)
        if isinstance(region, Hyperblock):
            converter.convert(region)
            loops = Loops(function)
        selects = _loose_selects(block)
        for select in selects:
            make_firm(select)
        changed += isinstance(region, Hyperblock) or bool(selects)
    preloaded = 0
    if not speculation_obstacle(function):
        for block in (block for block, given in named.items() if given.preload):
            loop = Loops(function).around(block)
            if loop and all(can_redirect(source, loop.header) for source in loop.header.predecessors):
                preloaded += preload(loop, list(preloads(loop)))
    return _Counts(changed, preloaded)


PASS = Pass(
    "predicate",
    "late",
    "turns unpredictable branches into selects, with loads and stores through selected addresses",
    find,
    apply,
    _Schema,
    needs=("control",),
    cleanup="early-cse,adce",
    llc_flags=KEEP_SELECTS,
    counts="blocks predicated",
)
