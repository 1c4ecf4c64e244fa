"""The one road from a split program and a recipe to a binary."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hotpave.build.parallel import in_parallel
from hotpave.build.pieces import make_pieces
from hotpave.build.split import Split
from hotpave.model.program import Program
from hotpave.model.recipe import ProgramRecipe
from hotpave.toolchain.compile import as_file, compile_c, generate_code, runtime_object
from hotpave.toolchain.link import link

SHIFTS = (0, 16, 32, 48)


def build(split: Split, recipe: ProgramRecipe, output: Path) -> Counter[str]:
    """Says how often each pass was applied."""
    pieces = make_pieces(split, recipe.functions)
    objects = in_parallel(lambda piece: generate_code(piece.bitcode, *piece.llc_flags), pieces.modules)
    objects += map(runtime_object, pieces.runtime)
    placed = [(piece.symbol, piece.shift) for piece in pieces.modules if piece.symbol]
    link_placed(split.program, objects, placed, output)
    return pieces.applied


def link_placed(
    program: Program, objects: Sequence[bytes], placed: Sequence[tuple[str, int]], output: Path
) -> None:
    """Links with the `placed` functions first, each a given number of bytes after a 64-byte boundary.

    Where code lies within a cache line can change its speed by 15%, so it is fixed and not left to chance.
    """
    scratch = output.parent
    pads = "".join(
        f'.section .text.hot.hotpave.pad.{index},\\"axR\\"\\n.p2align 6\\n'
        f"hotpave.pad.{index}:\\n.skip {shift}\\n.previous\\n"
        for index, (_, shift) in enumerate(placed)
    )
    order = "".join(f"hotpave.pad.{index}\n{symbol}\n" for index, (symbol, _) in enumerate(placed))
    ordering = as_file(order.encode(errors="surrogateescape"), scratch, ".order")
    files = [as_file(content, scratch) for content in (*objects, compile_c(f'__asm__("{pads}");'))]
    link(program, files, output, [f"--symbol-ordering-file={ordering}", "--no-warn-symbol-ordering"])
