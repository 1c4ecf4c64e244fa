"""Makes the usual iterations of a loop an inner loop of their own.

while (p < end) {                     for (;;) {
    if (*p == '&') escape(p);   =>        while (p < end && *p != '&') p++;
    p++;                                  if (p >= end) break;
}                                         escape(p++);
                                      }
"""

from collections.abc import Collection, Iterator

from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.usual_paths import UsualPaths
from hotpave.ir import Function
from hotpave.rewrite.cloning import Cloner, cloning_obstacle
from hotpave.rewrite.edges import can_redirect, merge_edges, remove_unreachable, split_edge
from hotpave.rewrite.preheaders import with_preheader

# What the other iterations kept in memory can now stay in registers.
_SIMPLIFY = "instsimplify,loop-simplify,gvn,loop-mssa(licm),instsimplify,dce"


def nest(paths: UsualPaths) -> str | None:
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
    inner = cloner.clone(paths.blocks, ".usual").blocks[header]
    for source in others:
        cloner.redirect(source, header, inner)
    cloner.finish()
    merge_edges(others, inner, f"{header.name}.again")
    remove_unreachable(inner.function)
    return inner.name


def nested_loops(function: Function, headers: Collection[str]) -> Iterator[tuple[str, Loop]]:
    """Runs LLVM's passes first, so blocks and instructions must be looked up again. The caller may rewrite each."""
    if headers:
        function.run_passes(_SIMPLIFY)
    for header in headers:
        found = next((each for each in Loops(function).innermost if each.header.name == header), None)
        if found and (loop := with_preheader(found)):
            yield header, loop
