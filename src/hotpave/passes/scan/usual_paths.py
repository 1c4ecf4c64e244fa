"""The usual iterations of a loop that mostly just moves on, such as a tokenizer's between two escapes.

Ways through the loop are alike if they make the same stores and give each variable the same new value. The usual
ones are the likeliest such group without a call. They may run an inner loop once, as a search does that mostly fails
at the first character. This only chooses: whatever it says, a copy of them is legal.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from hotpave.analysis.effects import has_side_effects, is_barrier
from hotpave.analysis.linear import Decomposer, Linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Value
from hotpave.passes.scan.exit_merging import Edge

_LONGEST = 28
_MOST_STEPS = 600
_LEAST_SHARE = 0.5
_RARE = 0.1
_LONGEST_RECORD = 64


@dataclass(frozen=True)
class UsualPaths:
    blocks: list[Block]
    """The blocks on the usual paths, the header first."""
    edges: set[Edge]


class _WeightedPath(NamedTuple):
    blocks: tuple[Block, ...]
    share: float


def usual_paths(loop: Loop) -> UsualPaths | None:
    """Finds the usual paths, unless they are too rare, read no array, or would be no simpler than the loop."""
    forms, groups = Decomposer(), dict[object, list[_WeightedPath]]()
    for path in islice(_walk(loop, _WeightedPath((loop.header,), 1.0)), _MOST_STEPS):
        if len(path.blocks) > 1 and path.blocks[-1] is loop.header:
            groups.setdefault(_outcome(path, loop, forms), []).append(path)
    group = max(groups.values(), key=lambda paths: sum(path.share for path in paths), default=[])
    if sum(path.share for path in group) < _LEAST_SHARE:
        return None
    likeliest = max(path.share for path in group)
    # A rare way with a load of its own would stand in the way of the others.
    loads = {load for path in group if path.share >= _RARE * likeliest for load in _accesses(path, "load")}
    paths = [path for path in group if loads.issuperset(_accesses(path, "load"))]
    edges = {edge for path in paths for edge in pairwise(path.blocks)}
    whole = all((block, to) in edges for block in loop.blocks for to in block.successors if to in loop)
    may_have_cells = _accesses(group[0], "store") and any(load.address not in loop for load in loads)
    if (whole and not may_have_cells) or not any(load.address in loop for load in loads):
        return None
    sources = {source for source, _ in edges}
    return UsualPaths([block for block in loop.blocks if block in sources], edges)


def _walk(loop: Loop, path: _WeightedPath) -> Iterator[_WeightedPath]:
    """Yields paths, the likeliest first and each with all its beginnings, so that the search can be cut short."""
    yield path
    block = path.blocks[-1]
    if block in path.blocks[:-1] or len(path.blocks) > _LONGEST or not _is_quiet(block):
        return
    for to in sorted(block.successors, key=lambda to: -loop.frequencies.probability(block, to)):
        if to in loop:
            longer = _WeightedPath((*path.blocks, to), path.share * loop.frequencies.probability(block, to))
            yield from _walk(loop, longer)


def _is_quiet(block: Block) -> bool:
    if block.terminator.opcode not in ("br", "switch"):
        return False
    return all(each.is_plain_access or copied_words(each) or not has_side_effects(each) for each in block)


def copied_words(instruction: Instruction) -> int:
    """The words that an assignment of a small structure copies, as in `token->end = parser->position`, or 0."""
    if not isinstance(instruction, Call) or instruction.intrinsic != "memcpy" or is_barrier(instruction):
        return 0
    size = instruction.arguments[2].unsigned or 0
    return size // 8 if size <= _LONGEST_RECORD and not size % 8 else 0


def _accesses(path: _WeightedPath, opcode: str) -> list[Instruction]:
    return [each for block in path.blocks[:-1] for each in block if each.opcode == opcode]


def _outcome(path: _WeightedPath, loop: Loop, forms: Decomposer) -> object:
    *inner, (latch, header) = pairwise(path.blocks)
    chosen: dict[Value, Value] = {phi: phi.value_from(source) for source, to in inner for phi in to.phis}
    stores = _accesses(path, "store")
    kept = [store.operands[0] for store in stores if store.address not in loop]
    values = (
        _along(value, chosen, forms) for value in (*kept, *(phi.value_from(latch) for phi in header.phis))
    )
    return tuple(stores), tuple(values)


def _along(value: Value, chosen: Mapping[Value, Value], forms: Decomposer, depth: int = _LONGEST) -> Linear:
    form = forms.modular(value)
    for term, factor in form.terms.items():
        if term.value in chosen and depth:
            form += (_along(chosen[term.value], chosen, forms, depth - 1) - Linear({term: 1})) * factor
    return form
