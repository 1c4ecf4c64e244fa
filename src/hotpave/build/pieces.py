"""The modules that a binary is generated from: the rests, each version of each hot function, the dispatchers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hotpave.build.split import Optimized, Split, Unit
from hotpave.build.variants import optimize_variant
from hotpave.ir import Builder, Function
from hotpave.model.errors import HotpaveError
from hotpave.model.progress import Progress
from hotpave.model.recipe import LEVELS, FunctionRecipe, Level, Variant
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.parallel import for_each_file, together
from hotpave.toolchain.steps import size_of
from hotpave.versions.adaptive import dispatch_adaptively
from hotpave.versions.dispatch import declare_clone, dispatch_by_level, move_to_clone
from hotpave.versions.sampling import note_tail_calls

CPU_CLONE = "cpu-clone"
SELECTOR = "adaptive-selector"


@dataclass(frozen=True)
class Piece:
    file: str
    """The file that it is a part of."""
    bitcode: Path
    llc_flags: tuple[str, ...]
    symbol: str = ""
    """The hot function that it defines, if any."""
    shift: int = 0


@dataclass(frozen=True)
class Pieces:
    modules: tuple[Piece, ...]
    runtime: tuple[str, ...]
    applied: Counter[str]


def make_pieces(split: Split, recipes: Sequence[FunctionRecipe], progress: Progress) -> Pieces:
    """There is one recipe for each of the split's units, which carry their counts already."""
    store = split.program.store
    units = [split.units[recipe.name] for recipe in recipes]
    entries = {unit.symbol: _entries(unit, recipe) for unit, recipe in zip(units, recipes, strict=True)}

    def version(unit: Unit, variant: Variant, symbol: str, shift: int) -> Pieces:
        optimized = optimize_variant(unit, variant)
        bitcode = as_file(_named(optimized, symbol, variant.level, entries), store, ".bc")
        piece = Piece(unit.file, bitcode, optimized.llc_flags, symbol, shift)
        return Pieces(
            (piece,), (), optimized.applied + Counter({CPU_CLONE: int(variant.level != "baseline")})
        )

    def rest(file: str) -> Piece:
        return Piece(file, split.optimized_rest(file), split.codegen_flags)

    rests = for_each_file(rest, list(split.rests), lambda file: size_of(split.rests[file]), progress)
    jobs: list[Callable[[], Pieces]] = []
    for unit, recipe in zip(units, recipes, strict=True):
        if len(entries[unit.symbol]) > 1:
            jobs.append(partial(_level_dispatcher, store, unit, entries[unit.symbol]))
        for level, entry in entries[unit.symbol].items():
            variants = [variant for variant in recipe.variants if variant.level == level]
            symbols = [f"{entry}.{number}" for number in range(len(variants))] if variants[1:] else [entry]
            if variants[1:]:
                jobs.append(partial(_adaptive_dispatcher, store, unit, entry, symbols))
            jobs += (
                partial(version, unit, *pair, recipe.shift) for pair in zip(variants, symbols, strict=True)
            )
    made = together(*jobs)
    return Pieces(
        (*rests, *(piece for each in made for piece in each.modules)),
        tuple(dict.fromkeys(name for each in made for name in each.runtime)),
        sum((each.applied for each in made), Counter[str]()),
    )


def declaration_of(unit: Unit) -> tuple[Function, str]:
    """The unit's function without its body, and the linkage that whatever replaces it must have."""
    function = unit.open()
    module, linkage, visibility = function.module, function.linkage, function.visibility
    module.strip_debug_information()
    note_tail_calls(function)
    function.name, function.linkage = "", "internal"
    signature = function.declare_twin(unit.symbol)
    # A body keeps the twin alive while LLVM deletes the original with all that only it needed.
    Builder(signature.add_block("entry")).unreachable()
    module.run_passes("globaldce")
    declaration = module.function(unit.symbol)
    declaration.entry.erase()
    declaration.visibility = visibility
    return declaration, linkage


def _entries(unit: Unit, recipe: FunctionRecipe) -> dict[Level, str]:
    """The symbol that serves each of its levels."""
    levels = dict.fromkeys(variant.level for variant in recipe.variants)
    if "baseline" not in levels:
        raise HotpaveError(f"{recipe.name} needs a variant for the baseline, which has no 'level'")
    if len(levels) == 1:
        return {"baseline": unit.symbol}
    return {level: f"{unit.symbol}.{level.replace('-', '_')}" for level in levels}


def _named(
    optimized: Optimized, symbol: str, level: Level, symbols: Mapping[str, Mapping[Level, str]]
) -> bytes:
    """Gives a version its symbol, and lets it call past the dispatchers whose choice it already knows."""
    function = optimized.open()
    if symbol != function.name:
        move_to_clone(function, symbol)
    for callee in function.module.functions:
        clones = symbols.get(callee.name, {})
        if len(clones) > 1 and not callee.is_interposable:
            widest = max(clones, key=LEVELS.index)
            if LEVELS.index(widest) <= LEVELS.index(level):
                for call in callee.callers:
                    call.callee = declare_clone(callee, clones[widest])
    return function.module.bitcode()


def _dispatcher(store: Path, unit: Unit, function: Function) -> Piece:
    return Piece(unit.file, as_file(function.module.bitcode(), store, ".bc"), unit.codegen_flags)


def _level_dispatcher(store: Path, unit: Unit, entries: Mapping[Level, str]) -> Pieces:
    declaration, linkage = declaration_of(unit)
    dispatch_by_level(declaration, linkage, entries)
    return Pieces((_dispatcher(store, unit, declaration),), ("cpu.c",), Counter())


def _adaptive_dispatcher(store: Path, unit: Unit, entry: str, symbols: Sequence[str]) -> Pieces:
    declaration, linkage = declaration_of(unit)
    if entry != unit.symbol:
        declaration, linkage = declare_clone(declaration, entry), "external"
    runtime = dispatch_adaptively(declaration, linkage, symbols)
    return Pieces((_dispatcher(store, unit, declaration),), runtime, Counter({SELECTOR: 1}))
