"""The modules that a binary is generated from: the rest, each version of each hot function, the dispatchers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from hotpave.build.parallel import in_parallel, together
from hotpave.build.split import Split, Unit
from hotpave.build.variants import Optimized, optimize_variant
from hotpave.ir import Builder, Function
from hotpave.model.errors import HotpaveError
from hotpave.model.recipe import LEVELS, FunctionRecipe, Level, Variant
from hotpave.versions.dispatch import declare_clone, dispatch_by_level, move_to_clone

CPU_CLONE = "cpu-clone"


@dataclass(frozen=True)
class Piece:
    bitcode: bytes
    llc_flags: tuple[str, ...]
    symbol: str = ""
    """The hot function that it defines, if any."""
    shift: int = 0


@dataclass(frozen=True)
class Pieces:
    modules: tuple[Piece, ...]
    runtime: tuple[str, ...]
    applied: Counter[str]


def make_pieces(split: Split, recipes: Sequence[FunctionRecipe]) -> Pieces:
    """There is one recipe for each of the split's units, which carry their counts already."""
    symbols = {
        split.units[recipe.name].symbol: _symbols(split.units[recipe.name], recipe) for recipe in recipes
    }

    def version(recipe: FunctionRecipe, variant: Variant) -> tuple[Piece, Counter[str]]:
        unit = split.units[recipe.name]
        optimized = optimize_variant(unit, variant)
        symbol = symbols[unit.symbol][variant.level]
        bitcode = _named(optimized, symbol, variant.level, symbols)
        applied = optimized.applied + Counter({CPU_CLONE: int(variant.level != "baseline")})
        return Piece(bitcode, optimized.llc_flags, symbol, recipe.shift), applied

    def rest() -> tuple[Piece, Counter[str]]:
        return Piece(split.optimized_rest(), split.program.codegen_flags), Counter()

    jobs = [(recipe, variant) for recipe in recipes for variant in recipe.variants]
    made = together(rest, *(partial(version, *job) for job in jobs))
    cloned = [split.units[recipe.name] for recipe in recipes if len(recipe.variants) > 1]
    dispatchers = in_parallel(lambda unit: _dispatcher(unit, symbols[unit.symbol]), cloned)
    modules = (*dispatchers, *(piece for piece, _ in made))
    return Pieces(
        modules, ("cpu.c",) if cloned else (), sum((applied for _, applied in made), Counter[str]())
    )


def declaration_of(unit: Unit) -> tuple[Function, str]:
    """The unit's function without its body, and the linkage that whatever replaces it must have."""
    function = unit.open()
    module, linkage, visibility = function.module, function.linkage, function.visibility
    module.strip_debug_information()
    function.name, function.linkage = "", "internal"
    signature = function.declare_twin(unit.symbol)
    # A body keeps the twin alive while LLVM deletes the original with all that only it needed.
    Builder(signature.add_block("entry")).unreachable()
    module.run_passes("globaldce")
    declaration = module.function(unit.symbol)
    declaration.entry.erase()
    declaration.visibility = visibility
    return declaration, linkage


def _symbols(unit: Unit, recipe: FunctionRecipe) -> dict[Level, str]:
    levels = [variant.level for variant in recipe.variants]
    if "baseline" not in levels or len(set(levels)) < len(levels):
        raise HotpaveError(
            f"{recipe.name} needs one variant for the baseline, and at most one for each level"
        )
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


def _dispatcher(unit: Unit, symbols: Mapping[Level, str]) -> Piece:
    declaration, linkage = declaration_of(unit)
    dispatch_by_level(declaration, linkage, symbols)
    return Piece(declaration.module.bitcode(), unit.codegen_flags)
