"""The one road from a split program and a recipe to a binary."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hotpave.build.allocator import with_mimalloc
from hotpave.build.finishing import link_finished
from hotpave.build.huge_pages import HUGE_PAGES, with_huge_pages
from hotpave.build.pieces import make_pieces
from hotpave.build.split import Split
from hotpave.layout.codegen import Code, LaidOutCode, carry_out
from hotpave.layout.targets import target_of
from hotpave.model.layout import Layout
from hotpave.model.program import ADDED, Program
from hotpave.model.progress import Progress
from hotpave.model.recipe import ProgramRecipe
from hotpave.toolchain.compile import as_file, compile_c, runtime_object
from hotpave.toolchain.link import by_file
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.steps import object_of, size_of
from hotpave.toolchain.symbols import symbols_of_each

SHIFTS = (0, 16, 32, 48)
LAYOUT = "layout"

Answer = TypeVar("Answer")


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

    def __init__(self, split: Split, recipe: ProgramRecipe, progress: Progress) -> None:
        self.progress = progress
        self.program = with_memory(split.program, recipe)
        self.pieces = make_pieces(split, recipe.functions, progress)
        whole = {HUGE_PAGES: recipe.huge_pages is not None, recipe.allocator: recipe.allocator != "system"}
        self.applied = self.pieces.applied + Counter(name for name, is_on in whole.items() if is_on)
        target = target_of(self.program.triple)
        self.codes = [Code(piece.bitcode, piece.llc_flags, target) for piece in self.pieces.modules]

    def for_each_code(self, work: Callable[[int], Answer], numbers: Sequence[int]) -> dict[int, Answer]:
        answers = for_each_file(
            work, numbers, lambda number: size_of(self.codes[number].bitcode), self.progress
        )
        return dict(zip(numbers, answers, strict=True))

    def build(self, layout: Layout | None, output: Path) -> Built:
        if layout is None:
            self.link({}, output)
            return Built(self.applied)

        def lay_out(number: int) -> LaidOutCode:
            code, shift = self.codes[number], self.pieces.modules[number].shift
            own = {symbol: each for symbol, each in layout.functions.items() if symbol in code.functions}
            return carry_out(code, own, self.program.store, shift)

        symbols = symbols_of_each([code.bitcode for code in self.codes], "--defined-only")
        concerned = [n for n, own in enumerate(symbols) if not own.defined.isdisjoint(layout.functions)]
        laid_out = self.for_each_code(lay_out, concerned)
        self.link({number: each.object for number, each in laid_out.items()}, output, layout.order)
        made = laid_out.values()
        done = {symbol: each for code in made for symbol, each in code.layouts.items()}
        refused = {symbol: "no longer exists" for symbol in layout.functions if symbol not in done}
        refused |= {symbol: reason for code in made for symbol, reason in code.refused.items()}
        done = {symbol: done[symbol] for symbol in layout.functions if symbol in done}
        applied = self.applied + Counter({LAYOUT: len(done)})
        return Built(applied, Layout(functions=done, order=layout.order), refused)

    def link(
        self,
        changed: Mapping[int, bytes],
        output: Path,
        order: Sequence[str] = (),
        added: Sequence[bytes] = (),
    ) -> None:
        """`changed` has the objects of some pieces. The hot functions that `order` lacks come after those in it."""
        pieces = self.pieces.modules

        def object_for(number: int) -> Path | bytes:
            return changed.get(number) or object_of(pieces[number].bitcode, *pieces[number].llc_flags)

        objects = [
            (pieces[n].file, code) for n, code in self.for_each_code(object_for, range(len(pieces))).items()
        ]
        objects += ((ADDED, code) for code in (*added, *map(runtime_object, self.pieces.runtime)))
        shifts = {piece.symbol: piece.shift for piece in pieces if piece.symbol}
        placed = [(symbol, shifts.get(symbol)) for symbol in dict.fromkeys([*order, *shifts])]
        pads, ordering = placement(self.program, placed if not self.program.archive else [])
        link_finished(self.program, by_file(self.program, [*objects, *pads]), output, ordering)


def with_memory(program: Program, recipe: ProgramRecipe) -> Program:
    """The program, linked with the recipe's allocator and huge pages."""
    if recipe.huge_pages:
        program = with_huge_pages(program, recipe.huge_pages)
    return with_mimalloc(program) if recipe.allocator == "mimalloc" else program


def build(
    split: Split, recipe: ProgramRecipe, output: Path, progress: Progress, stale: list[str] | None = None
) -> Counter[str]:
    """Says how often each pass was applied. `stale` gets a line for each layout that could not be carried out."""
    built = Linker(split, recipe, progress).build(recipe.layout, output)
    if stale is not None:
        stale += (f"{symbol} (layout: it {reason})" for symbol, reason in built.refused.items())
    return built.applied


def placement(
    program: Program, placed: Sequence[tuple[str, int | None]]
) -> tuple[list[tuple[str, bytes]], list[str]]:
    """The objects and arguments that put the `placed` functions first, each some bytes after a 64-byte boundary.

    Where code lies within a cache line can change its speed by 15%, so it is fixed and not left to chance.
    A function with None for that number simply follows the one before it.
    """
    if not placed:
        return [], []
    pads = "".join(
        f'.section .text.hot.hotpave.pad.{index},\\"axR\\"\\n.p2align 6\\n'
        f"hotpave.pad.{index}:\\n.skip {shift}\\n.previous\\n"
        for index, (_, shift) in enumerate(placed)
        if shift is not None
    )
    order = "".join(f"hotpave.pad.{index}\n{symbol}\n" for index, (symbol, _) in enumerate(placed))
    ordering = as_file(order.encode(errors="surrogateescape"), program.store, ".order")
    arguments = [f"--symbol-ordering-file={ordering}", "--no-warn-symbol-ordering"]
    return [(ADDED, compile_c(f'__asm__("{pads}");'))], arguments
