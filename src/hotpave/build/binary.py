"""The one road from a split program and a recipe to a binary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.build.allocator import with_mimalloc
from hotpave.build.huge_pages import HUGE_PAGES, with_huge_pages
from hotpave.build.pieces import make_pieces
from hotpave.build.split import Split
from hotpave.layout.codegen import Code, LaidOutCode, carry_out
from hotpave.layout.targets import target_of
from hotpave.model.layout import Layout
from hotpave.model.program import Program
from hotpave.model.recipe import ProgramRecipe
from hotpave.toolchain.compile import as_file, compile_c, generate_code, runtime_object
from hotpave.toolchain.link import link
from hotpave.toolchain.parallel import in_parallel

SHIFTS = (0, 16, 32, 48)
LAYOUT = "layout"


@dataclass(frozen=True)
class Built:
    applied: Counter[str]
    """How often each pass was applied."""
    layout: Layout | None = None
    """As far as it was carried out."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """What became of the functions whose layout was not, and why."""


class Linker:
    """Builds binaries from the same pieces, which differ in layout only."""

    def __init__(self, split: Split, recipe: ProgramRecipe) -> None:
        self.program = with_memory(split.program, recipe)
        self.pieces = make_pieces(split, recipe.functions)
        whole = {HUGE_PAGES: recipe.huge_pages is not None, recipe.allocator: recipe.allocator != "system"}
        self.applied = self.pieces.applied + Counter(name for name, is_on in whole.items() if is_on)
        target = target_of(self.program.triple)
        self.codes = [Code(piece.bitcode, piece.llc_flags, target) for piece in self.pieces.modules]

    def build(self, layout: Layout | None, output: Path) -> Built:
        if layout is None:
            self.link(
                in_parallel(lambda code: generate_code(code.bitcode, *code.llc_flags), self.codes), output
            )
            return Built(self.applied)

        def lay_out(code: Code, shift: int) -> LaidOutCode:
            own = {symbol: each for symbol, each in layout.functions.items() if symbol in code.functions}
            return carry_out(code, own, output.parent, shift)

        shifts = (piece.shift for piece in self.pieces.modules)
        made = in_parallel(lambda job: lay_out(*job), zip(self.codes, shifts, strict=True))
        self.link([each.object for each in made], output, layout.order)
        done = {symbol: each for code in made for symbol, each in code.layouts.items()}
        refused = {symbol: "no longer exists" for symbol in layout.functions if symbol not in done}
        refused |= {symbol: reason for code in made for symbol, reason in code.refused.items()}
        done = {symbol: done[symbol] for symbol in layout.functions if symbol in done}
        applied = self.applied + Counter({LAYOUT: len(done)})
        return Built(applied, Layout(functions=done, order=layout.order), refused)

    def link(self, objects: Sequence[bytes], output: Path, order: Sequence[str] = ()) -> None:
        """`objects` stand for the pieces. The hot functions that `order` lacks come after those in it."""
        shifts = {piece.symbol: piece.shift for piece in self.pieces.modules if piece.symbol}
        placed = [(symbol, shifts.get(symbol)) for symbol in dict.fromkeys([*order, *shifts])]
        link_placed(self.program, [*objects, *map(runtime_object, self.pieces.runtime)], placed, output)


def with_memory(program: Program, recipe: ProgramRecipe) -> Program:
    """The program, linked with the recipe's allocator and huge pages."""
    if recipe.huge_pages:
        program = with_huge_pages(program, recipe.huge_pages)
    return with_mimalloc(program) if recipe.allocator == "mimalloc" else program


def build(split: Split, recipe: ProgramRecipe, output: Path, stale: list[str] | None = None) -> Counter[str]:
    """Says how often each pass was applied. `stale` gets a line for each layout that could not be carried out."""
    built = Linker(split, recipe).build(recipe.layout, output)
    if stale is not None:
        stale += (f"{symbol} (layout: it {reason})" for symbol, reason in built.refused.items())
    return built.applied


def link_placed(
    program: Program, objects: Sequence[bytes], placed: Sequence[tuple[str, int | None]], output: Path
) -> None:
    """Links with the `placed` functions first, each a given number of bytes after a 64-byte boundary.

    Where code lies within a cache line can change its speed by 15%, so it is fixed and not left to chance.
    A function with None for that number simply follows the one before it.
    """
    scratch = output.parent
    pads = "".join(
        f'.section .text.hot.hotpave.pad.{index},\\"axR\\"\\n.p2align 6\\n'
        f"hotpave.pad.{index}:\\n.skip {shift}\\n.previous\\n"
        for index, (_, shift) in enumerate(placed)
        if shift is not None
    )
    order = "".join(f"hotpave.pad.{index}\n{symbol}\n" for index, (symbol, _) in enumerate(placed))
    ordering = as_file(order.encode(errors="surrogateescape"), scratch, ".order")
    files = [as_file(content, scratch) for content in (*objects, compile_c(f'__asm__("{pads}");'))]
    link(program, files, output, [f"--symbol-ordering-file={ordering}", "--no-warn-symbol-ordering"])
