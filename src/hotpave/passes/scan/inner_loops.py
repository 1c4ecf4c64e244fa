"""Makes the usual iterations of a loop an inner loop of their own.

while (p < end) {                     for (;;) {
    if (*p == '&') escape(p);   =>        while (p < end && *p != '&') p++;
    p++;                                  if (p >= end) break;
}                                         escape(p++);
                                      }
"""

from collections.abc import Collection, Iterator, Sequence

from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Builder, Function, Instruction
from hotpave.passes.scan.cell_forwarding import Cells, find_cells, keep_in_registers
from hotpave.passes.scan.usual_paths import UsualPaths, copied_words, usual_paths
from hotpave.rewrite.cloning import Cloner, cloning_obstacle
from hotpave.rewrite.edges import can_redirect, merge_edges, remove_unreachable, split_edge
from hotpave.rewrite.unrolling import unrolling_obstacle

# What the other iterations kept in memory can now stay in registers.
_SIMPLIFY = "instsimplify,loop-simplify,gvn,loop-mssa(licm),instsimplify,dce"
_MOST_LOOPS = 16


def nest(function: Function, loops: Sequence[Loop]) -> dict[str, Loop]:
    """The names of the new loops' headers, each with the loop that it came from.

    If there are any, LLVM's passes have run, so blocks and instructions must be looked up again.
    """
    if not loops:
        return {}
    chosen: dict[Loop, UsualPaths] = {}
    for loop in loops:
        paths = usual_paths(loop) if len(chosen) < _MOST_LOOPS else None
        if paths and all(set(paths.blocks).isdisjoint(each.blocks) for each in chosen.values()):
            chosen[loop] = paths
    names = {name: loop for loop, paths in chosen.items() if (name := _nested(paths))}
    if names:
        function.run_passes(_SIMPLIFY)
        if _promote(function, names):
            function.run_passes(_SIMPLIFY)
    return names


def _promote(function: Function, names: Collection[str]) -> bool:
    def candidates() -> Iterator[tuple[Loop, Cells]]:
        for loop in Loops(function).innermost:
            if loop.header.name in left and not unrolling_obstacle(loop) and (cells := find_cells(loop)):
                yield loop, cells

    left = set(names)
    while found := next(candidates(), None):
        left.remove(found[0].header.name)
        keep_in_registers(*found)
    return len(left) < len(names)


def _nested(paths: UsualPaths) -> str | None:
    """The name of the inner loop's header, if the paths can be copied."""
    header = paths.blocks[0]
    if cloning_obstacle(paths.blocks) or not all(can_redirect(each, header) for each in header.predecessors):
        return None
    for block in paths.blocks:
        for to in block.successors:
            if to in paths.blocks and (block, to) not in paths.edges:
                split_edge(block, to, f"{block.name}.unusual")
    others = header.predecessors
    cloner = Cloner(header.function)
    copy = cloner.clone(paths.blocks, ".usual")
    inner = copy.blocks[header]
    for source in others:
        cloner.redirect(source, header, inner)
    cloner.finish()
    for each in filter(copied_words, list(copy.instructions.values())):
        _copy_by_words(each)
    merge_edges(others, inner, f"{header.name}.again")
    remove_unreachable(inner.function)
    return inner.name


def _copy_by_words(call: Instruction) -> None:
    builder, (target, source), offsets = Builder(call), call.operands[:2], range(0, 8 * copied_words(call), 8)
    for offset, word in [(at, builder.load(call.context.i64, builder.offset(source, at))) for at in offsets]:
        builder.store(word, builder.offset(target, offset))
    call.erase()
