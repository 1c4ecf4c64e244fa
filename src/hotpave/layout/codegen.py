"""Has LLVM carry out layouts, and checks that it did: where it cannot, it only warns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from hotpave.layout.flow import name_of, node_named, original, unweighted
from hotpave.layout.legality import bound_to_hot_part, function_obstacle, keeps_frames_described
from hotpave.layout.listing import MachineFunction, edited, functions_in
from hotpave.layout.targets import Target
from hotpave.model.errors import ToolError
from hotpave.model.layout import FunctionLayout
from hotpave.toolchain.cache import filter_through
from hotpave.toolchain.compile import as_file, generate_code
from hotpave.toolchain.turns import CachedWithoutLock

_ALIGNMENT = re.compile(r"(?:\t\.loc\t.*\n|\t\.file\t.*\n|\.Ltmp\d+:\n)*((?:\t\.p2align\t.*\n)?)")
"""At the start of a block, after the debugger's note of where the last one ended."""


@dataclass(frozen=True)
class Code:
    """A module that only the code generator has yet to see."""

    bitcode: Path
    llc_flags: Sequence[str]
    target: Target

    @CachedWithoutLock
    def listing(self) -> str:
        """With LLVM's own placement."""
        return self.assembly(*self.target.survey_flags)

    @CachedWithoutLock
    def functions(self) -> dict[str, MachineFunction]:
        return {function.symbol: function for function in functions_in(self.listing, self.target)}

    def assembly(self, *flags: str) -> str:
        every_flag = dict.fromkeys((*self.llc_flags, "-basic-block-address-map", *flags))
        return generate_code(self.bitcode.read_bytes(), *every_flag, form="asm").decode("latin-1")

    def assemble(self, listing: str) -> bytes:
        # Padding against Intel's jump erratum is the assembler's work.
        asked = [flag for flag in self.llc_flags if flag.startswith(("-x86-align-branch", "-x86-branches-"))]
        flags = (f"-triple={self.target.triple}", "-filetype=obj", *self.target.assembler_flags, *asked)
        return filter_through("llvm-mc", listing.encode("latin-1"), *flags)


@dataclass(frozen=True)
class LaidOutCode:
    object: bytes
    layouts: Mapping[str, FunctionLayout]
    """What was carried out."""
    refused: Mapping[str, str]
    """What became of the others, and why."""


def carry_out(
    code: Code, layouts: Mapping[str, FunctionLayout], scratch: Path, shift: int = 0
) -> LaidOutCode:
    """Takes the layouts of this module's functions. They will start `shift` bytes into a cache line."""
    pending, refused = dict(layouts), dict[str, str]()

    def refuse(symbol: str, reason: str) -> None:
        """The first time takes the clones away, and the second the order too."""
        layout = pending.pop(symbol)
        if layout.paths and layout.fingerprint == code.functions[symbol].fingerprint:
            pending[symbol] = _without_clones(layout)
        refused[symbol] = f"{'has no clones' if symbol in pending else 'is left to LLVM'}: {reason}"

    for symbol in layouts:
        while symbol in pending and (reason := _obstacle(code.functions[symbol], pending[symbol])):
            refuse(symbol, reason)
    while pending:
        try:
            listing = _ordered_listing(code, pending, scratch)
            made = [each for each in functions_in(listing, code.target) if each.symbol in pending]
            wrong = [f for f in made if not _is_as_ordered(f, code.functions[f.symbol], pending[f.symbol])]
            if not wrong:
                edits = [edit for each in made for edit in _alignments(each, code, pending, shift)]
                return LaidOutCode(code.assemble(edited(listing, edits)), pending, refused)
            failures = {function.symbol: "LLVM did not place its blocks as it was told" for function in wrong}
        except ToolError as error:
            suspects = [symbol for symbol, layout in pending.items() if layout.paths] or list(pending)
            failures = dict.fromkeys(suspects, " ".join(str(error).split())[:300])
        for symbol, reason in failures.items():
            refuse(symbol, reason)
    return LaidOutCode(generate_code(code.bitcode.read_bytes(), *code.llc_flags), {}, refused)


def _obstacle(function: MachineFunction, layout: FunctionLayout) -> str | None:
    if layout.fingerprint != function.fingerprint:
        return "its code has changed since it was profiled"
    flow = unweighted(function)
    for path in layout.paths:
        if reason := flow.obstacle(path):
            return f"the path {' '.join(map(str, path))} cannot be cloned: {reason}"
        flow.clone(path)
    order = _nodes(layout)
    if missing := [node for node in order if node not in flow.counts]:
        return f"there is no block {name_of(missing[0])}"
    if order[0] != function.entry or len(set(order)) < len(order):
        return "its order has to start with the entry and name no block twice"
    if unlisted := [node for node in flow.counts if node != original(node) and node not in order]:
        return f"its order lacks block {name_of(unlisted[0])}"
    if bound := bound_to_hot_part(function, order).difference(order):
        return f"block {min(bound)} cannot be split off"
    if not keeps_frames_described(function, [original(node) for node in order]):
        return "a block that needs the frame would come before the prologue"
    return function_obstacle(function)


def _nodes(layout: FunctionLayout) -> list[int]:
    return [node_named(name) for name in layout.order.split()]


def _without_clones(layout: FunctionLayout) -> FunctionLayout:
    """An original that only its clones made cold takes the place of the first of them."""
    nodes = _nodes(layout)
    listed = set(nodes)
    order = dict.fromkeys(original(n) for n in nodes if n == original(n) or original(n) not in listed)
    return layout.model_copy(update={"paths": (), "order": " ".join(map(str, order))})


def _ordered_listing(code: Code, layouts: Mapping[str, FunctionLayout], scratch: Path) -> str:
    lines = ["v1"]
    for symbol, layout in layouts.items():
        lines += [f"f {symbol}", *("p " + " ".join(map(str, path)) for path in layout.paths)]
        lines.append(f"c {layout.order}")
    orders = as_file("\n".join([*lines, ""]).encode(), scratch, ".blocks")
    return code.assembly(f"-basic-block-sections={orders}", *code.target.padding_flags)


def _is_as_ordered(made: MachineFunction, surveyed: MachineFunction, layout: FunctionLayout) -> bool:
    """Blocks that the survey lacks were added to lengthen branches."""
    ids = [block.id for block in made.placed if block.id in surveyed.blocks]
    order = [original(node) for node in _nodes(layout)]
    return ids[: len(order)] == order and len(ids) == len(surveyed.blocks) + layout.clones


def _alignments(
    made: MachineFunction, code: Code, layouts: Mapping[str, FunctionLayout], shift: int
) -> Iterator[tuple[int, int, str]]:
    """LLVM aligned the blocks for its own order, and no clone at all."""
    layout, known = layouts[made.symbol], code.functions[made.symbol].blocks
    wanted = dict.fromkeys(layout.aligned, "\t.p2align 4\n")
    wanted |= {name: f"\t.p2align 6,,{padding}\n" for name, padding in layout.loops.items()}
    blocks = [block for block in made.placed if block.id in known]
    for block, name in zip_longest(blocks[1:], layout.order.split()[1:]):
        present = _ALIGNMENT.match(made.listing, block.start)
        assert present
        yield *present.span(1), wanted.get(name, "")
    if layout.loops and shift:
        # The section now starts on a cache line, wherever the linker's padding ends.
        section = made.listing.index("\n", made.listing.rindex("\t.section\t", 0, made.start)) + 1
        yield section, section, f"\t.skip {shift}\n"
