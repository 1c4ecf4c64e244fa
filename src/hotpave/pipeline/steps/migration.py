"""Fits a recipe of format 1 to the program. It was made of one module for the whole program, and names no files."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from hotpave.analysis.sites import name_blocks
from hotpave.build.base import source_name
from hotpave.build.split import Unit
from hotpave.build.variants import after_early_passes, optimize_variant
from hotpave.ir import Function
from hotpave.model.errors import HotpaveError
from hotpave.model.layout import Layout
from hotpave.model.profile import EdgeCounts
from hotpave.model.program import Program
from hotpave.model.recipe import Change, FunctionRecipe, Variant
from hotpave.passes.driver import lookup

# In the merged module nearly every function was static, and a number told namesakes apart.
_MERGED = re.compile(r"^[^\n;]*(?:ld-temp\.o|\.bc);([^\n:]+?)(?:\.\d+)?(?=(?::\d+)?$)", re.MULTILINE)
_SHIFTS = sorted(range(-6, 7), key=lambda shift: (abs(shift), -shift))
"""How far a site may have moved, the likeliest first."""
_LEAST_MATCH = 0.5


def counts_by_file(counts: str, program: Program) -> str:
    """Gives each function's counts to every function of its name. LLVM uses those whose hash fits."""
    names = defaultdict[str, dict[str, None]](dict)
    for file in program.files:
        for name, linkage in file.survey.functions.items() if file.survey else ():
            names[name][f"{source_name(file)};{name}" if linkage == "internal" else name] = None

    def renamed(record: str) -> list[str]:
        def targets(text: str) -> str:
            return _MERGED.sub(lambda match: next(iter(names[match[1]]), match[1]), text)

        if not (own := _MERGED.search(record.partition("\n# Func Hash:")[0])):
            return [targets(record)]
        return [name + targets(record[own.end() :]) for name in names[own[1]]]

    header, records = re.split(r"(?<=\n)(?=[^#:])|\Z", counts, maxsplit=1)
    return header + "".join(new for record in re.split(r"(?<=\n\n)", records) for new in renamed(record))


def source_symbol(name: str) -> str:
    """A function's name without the number that the merge gave it."""
    return re.sub(r"(?<!\.specialized)\.\d+\b", "", name)


def known_edges(function: Function, edges: EdgeCounts) -> EdgeCounts:
    """The counts of the blocks that still lead where they did."""
    name_blocks(function)
    targets = {block.name: {each.name for each in block.successors} for block in function.blocks}
    return {source: own for source, own in edges.items() if targets.get(source, set()) >= own.keys()}


def refitted(unit: Unit, entry: FunctionRecipe) -> tuple[FunctionRecipe, bool]:
    """The entry with its levels and options, and with each change at the nearest site where its pass applies.

    A function that is simplified in its own file may have a few instructions more or fewer than it had, which
    renumbers its sites. Also says whether every change has found a place.
    """
    edges = known_edges(unit.open(), entry.edges)
    is_alike = len(edges) >= _LEAST_MATCH * len(entry.edges)
    counted = unit.with_counts(entry.calls, edges)

    def refit(variant: Variant) -> Variant:
        placed = variant.model_copy(update={"changes": ()})
        for change in variant.changes if is_alike else ():
            moved = (change.model_copy(update={"site": change.site + shift}) for shift in _SHIFTS)
            longer = (placed.model_copy(update={"changes": (*placed.changes, each)}) for each in moved)
            before = _applied(counted, placed, change)
            placed = next((each for each in longer if _applied(counted, each, change) > before), placed)
        return placed

    variants = tuple(map(refit, entry.variants))
    is_whole = all(
        len(new.changes) == len(old.changes) for new, old in zip(variants, entry.variants, strict=True)
    )
    return entry.model_copy(update={"variants": tuple(dict.fromkeys(variants)), "edges": edges}), is_whole


def _applied(unit: Unit, variant: Variant, change: Change) -> int:
    is_early = lookup(change.name).stage == "early"
    # A site that the function lacks is refused.
    with suppress(HotpaveError):
        return (
            after_early_passes(unit, variant)[1] if is_early else optimize_variant(unit, variant).applied
        )[change.name]
    return 0


def with_new_symbols(layout: Layout, symbols: Mapping[str, str]) -> Layout:
    """`symbols` has the symbol of each hot function by its old name. Format 1 gave shared locals one suffix."""

    def renamed(symbol: str) -> str:
        name, is_shared, version = symbol.partition(".local")
        return symbols.get(name, name) + version if is_shared else symbol

    functions = {renamed(symbol): each for symbol, each in layout.functions.items()}
    return Layout(functions=functions, order=tuple(map(renamed, layout.order)))
