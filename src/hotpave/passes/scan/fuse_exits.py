"""Fuses a run of exits into one test, after moving the loads of the later tests above the earlier exits.

    if (a[0] != b[0]) goto out;
    if (a[1] != b[1]) goto out;      =>      if (both words lie within a page && word(a) != word(b)) goto out;

One branch then decides what several did, and tests of neighbouring elements become one wide comparison.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.streams import Window
from hotpave.ir import Block, Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_instructions
from hotpave.passes.scan.exit_fusion import fuse, merged_exits, passing_share
from hotpave.passes.scan.exit_runs import Head, Run, is_two_way, may_reveal_secret, share
from hotpave.rewrite.cloning import cloning_obstacle
from hotpave.rewrite.speculative_loads import speculation_obstacle

_MISS_CYCLES = 15
_UNANCHORED = "a later test reads memory that is not beside anything that the first test reads"


class _Schema(Schema):
    mixed: bool = False


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    cfg = ControlFlow(function)
    frequencies = Frequencies(cfg)
    free = [block for block in cfg.blocks if is_two_way(block)]
    taken: set[Block] = set()
    refused, unsuited = [], speculation_obstacle(function)
    for mixed in (False, True):
        for block in free:
            if block in taken or not (site := block.terminator.site):
                continue
            head = Head(cfg, block)
            run = head.mixed() if mixed else head.neighbours()
            if not run or taken.intersection(run.blocks):
                continue
            parameters = {"mixed": True} if mixed else {}
            if reason := unsuited or obstacle(run, head.windows(run)):
                refused.append((run, Finding(site, dict(parameters), obstacle=reason)))
                continue
            taken.update(run.blocks)
            cycles = saving(head, run, frequencies, profile)
            doubt = None if cycles > 0 else "one test would be no cheaper, and no easier to predict"
            yield Finding(site, dict(parameters), max(cycles, 0), doubt=doubt)
    for run, finding in refused:
        if not taken.intersection(run.blocks[1:]):
            taken.update(run.blocks)
            yield finding


def obstacle(run: Run, windows: Sequence[Window] | None) -> str | None:
    if windows is None:
        return _UNANCHORED
    if run.groups and may_reveal_secret(run.tests):
        return "it would show which of the tests fails, and the data may be secret"
    return cloning_obstacle(run.blocks[1:])


def saving(head: Head, run: Run, frequencies: Frequencies, profile: FunctionProfile) -> float:
    runs, passing = frequencies.count(head.block), passing_share(run)
    tests = sum(frequencies.count(block) for block in run.blocks)
    misses = sum(frequencies.count(block) * _miss_rate(block, profile) for block in run.blocks)
    cost = runs * (1 + len(run.early) / 4)
    if not merged_exits(head, run):
        return passing * tests - cost - (1 - passing) * runs * _MISS_CYCLES / 2
    # Whether the run is left is at most as hard to predict as where it is left.
    return tests - cost + _MISS_CYCLES * max(misses - runs * min(passing, 1 - passing), 0)


def _miss_rate(block: Block, profile: FunctionProfile) -> float:
    seen = profile.control.branches.get(block.terminator.site or 0)
    return seen.miss_rate if seen else min(share(block, successor) for successor in block.successors)


def apply(function: Function, changes: Sequence[Change]) -> int:
    if speculation_obstacle(function):
        return 0
    order = ControlFlow(function).order
    heads = {
        branch.block: change
        for branch, change in named_instructions(function, changes)
        if branch.is_terminator and branch.block in order
    }
    fused = 0
    # Later runs first: a run may rest on what the one before it has read.
    for block in sorted(heads, key=order.__getitem__, reverse=True):
        if not is_two_way(block):
            continue
        head = Head(ControlFlow(function), block)
        run = head.mixed() if _Schema.of(heads[block]).mixed else head.neighbours()
        if run and (windows := head.windows(run)) is not None and not obstacle(run, windows):
            fuse(head, run, windows)
            fused += 1
    return fused


PASS = Pass(
    "fuse-exits",
    "late",
    "turns a run of exits into one test, and comparisons of neighbouring elements into one wide comparison",
    find,
    apply,
    _Schema,
    needs=("control",),
    # loop-sink moves what only the original branches need out of the way.
    cleanup="instcombine<no-verify-fixpoint>,early-cse,adce,loop-mssa(licm),loop-sink",
    counts="runs fused",
)
