"""Cuts the hot functions out of the base, so that a variant of one compiles in a moment."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hotpave.analysis.sites import assign_sites, fingerprint
from hotpave.analysis.sorts import may_be_inlined, sorts_in
from hotpave.build.extraction import borrow, extract, remainder
from hotpave.build.finishing import debug_flags
from hotpave.build.library import Library
from hotpave.ir import Function, Global, Module
from hotpave.model.profile import EdgeCounts
from hotpave.model.program import File, Program, plain_name
from hotpave.model.progress import Progress
from hotpave.model.recipe import Variant
from hotpave.profile.edges import set_weights
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.parallel import for_each_file, in_parallel
from hotpave.toolchain.steps import object_of, optimized, size_of
from hotpave.versions.dispatch import jump_to, move_to_clone, start_dispatcher
from hotpave.versions.levels import passes_wide_vector
from hotpave.versions.movable import imported_versions, is_pinned, label_tables, moving_obstacle

_BODY = ".body"

LAST_PIPELINE = "thinlto<O3>"

# LLVM would load 32 bits for an aligned `short`, which cannot be forwarded from the 16-bit store before it.
_EXACT_LOADS = "-x86-promote-anyext-load=false"
# LLVM compiles for size what the workloads never ran, but other inputs will run it.
_FOR_SPEED = "-pgso=false"
_INLINE_COLD_CALLS = ("-inline-cold-callsite-threshold=150", "-inlinecold-threshold=150")


@dataclass(frozen=True)
class Optimized:
    """A function that only the code generator has yet to see."""

    symbol: str
    bitcode: bytes
    llc_flags: tuple[str, ...]
    applied: Counter[str]

    def open(self) -> Function:
        return Module.parse(self.bitcode).function(self.symbol)


@dataclass(frozen=True)
class Unit:
    """A module that defines one function."""

    name: str
    """The function's name in recipes: as the source has it, unless another unit has that name."""
    file: str
    symbol: str
    fingerprint: str
    bitcode: bytes
    codegen_flags: tuple[str, ...]
    optimized: dict[Variant, Optimized] = field(default_factory=dict, init=False, compare=False)
    """The variants made so far. Layout, the final link and the report all ask for the same ones."""

    halfway: dict[Variant, Optimized] = field(default_factory=dict, init=False, compare=False)
    """The same before their late passes."""

    def open(self) -> Function:
        """A fresh copy."""
        return Module.parse(self.bitcode).function(self.symbol)

    def with_counts(self, calls: int, edges: EdgeCounts) -> "Unit":
        """LLVM counts before it inlines, and so gives all inlined copies the same weights. These are exact."""
        if not calls:
            return self
        function = self.open()
        set_weights(function, calls, edges)
        return replace(self, bitcode=function.module.bitcode())


@dataclass(frozen=True)
class Split:
    program: Program
    rests: Mapping[str, Path]
    """What is left of each file."""
    units: Mapping[str, Unit]

    @property
    def codegen_flags(self) -> tuple[str, ...]:
        """For the rests."""
        return (*_codegen_flags(self.program), _FOR_SPEED)

    def optimized_rest(self, file: str) -> Path:
        return optimized(
            self.rests[file], LAST_PIPELINE, _FOR_SPEED, *_INLINE_COLD_CALLS, *debug_flags(self.program)
        )

    def rest_objects(self, progress: Progress) -> dict[str, list[Path]]:
        def compile_rest(file: str) -> list[Path]:
            return [object_of(self.optimized_rest(file), *self.codegen_flags)]

        made = for_each_file(compile_rest, list(self.rests), lambda file: size_of(self.rests[file]), progress)
        return dict(zip(self.rests, made, strict=True))


def _codegen_flags(program: Program) -> tuple[str, ...]:
    return (*program.codegen_flags, _EXACT_LOADS)


def split(program: Program, bases: Mapping[str, Path], hot: Sequence[tuple[str, str]]) -> Split:
    """`hot` has a file and a function of its base for each unit. They must have no `moving_obstacle`."""
    files = {file: [name for its, name in hot if its == file] for file, _ in hot}
    library = Library(program, [bases[file] for file in files])

    def cut(file: str) -> tuple[Path, list[Unit]]:
        module = Module.parse(bases[file].read_bytes())
        library.mark(module)
        return _split_file(program, program.taken[file], module, files[file])

    made = dict(zip(files, in_parallel(cut, files), strict=True))
    units = {(unit.file, unit.name): unit for _, own in made.values() for unit in own}
    namesakes = Counter(plain_name(name) for _, name in hot)
    named = {
        plain_name(name) + program.taken[file].suffix * (namesakes[plain_name(name)] > 1): units[file, name]
        for file, name in hot
    }
    rests = {**bases, **{file: rest for file, (rest, _) in made.items()}}
    return Split(program, rests, {name: replace(unit, name=name) for name, unit in named.items()})


def _split_file(
    program: Program, file: File, module: Module, names: Sequence[str]
) -> tuple[Path, list[Unit]]:
    moving = [_unpinned(module.function(name)) for name in names]
    symbols = [function.name for function in moving]
    tables = [[table.name for table in label_tables(function) or ()] for function in moving]
    comparators = [_comparators(function) for function in moving]
    declared = {each.name: (each.linkage, each.visibility) for each in module.globals}
    locals_ = {each.name for each in module.globals if each.is_local}
    whole = module.bitcode()

    parts = list(zip(symbols, tables, comparators, strict=True))
    extracted = in_parallel(lambda part: _extract(whole, *part), parts)
    rest = remainder(whole, symbols, [table for own in tables for table in own])
    shared = locals_ & {each.name for unit in extracted for each in unit.globals}
    # A local that two objects share becomes a hidden global. Under its own name it could capture a reference
    # from other code: a `static rand` would replace the C library's. Only assembly has to find it as it was.
    assert file.survey
    renamed = {
        name: name + file.suffix
        for name in shared - file.survey.words_in_assembly
        if name == plain_name(name)
    }
    _restore(rest, declared, shared, renamed)
    units = []
    for name, symbol, unit in zip(names, symbols, extracted, strict=True):
        function = unit.function(symbol)
        assign_sites(function)
        unit.asm = imported_versions(module)
        _restore(unit, declared, shared, renamed)
        flags = _codegen_flags(program)
        units.append(Unit(name, file.name, function.name, fingerprint(function), unit.bitcode(), flags))
    return as_file(rest.bitcode(), program.store, ".bc"), units


def _unpinned(function: Function) -> Function:
    """Leaves a jump behind where the symbol itself cannot move."""
    if function.linkage.startswith("linkonce"):
        function.linkage = function.linkage.replace("linkonce", "weak")
    if is_pinned(function):
        linkage, visibility = function.linkage, function.visibility
        stub = move_to_clone(function, function.name + _BODY)
        stub.visibility = visibility
        jump_to(start_dispatcher(stub, linkage), function)
    function.leave_comdat()
    return function


def _comparators(function: Function) -> list[str]:
    """Those that it hands to `qsort`. Its unit gets their bodies, for inlining only."""
    return [
        each.name
        for each in dict.fromkeys(comparator for _, comparator in sorts_in(function))
        if each is not function
        and may_be_inlined(each)
        and not (moving_obstacle(each) or passes_wide_vector(each))
    ]


def _extract(whole: bytes, symbol: str, tables: list[str], comparators: list[str]) -> Module:
    module = extract(whole, [symbol, *comparators], tables)
    module.asm = ""
    for comparator in comparators:
        borrow(module.function(comparator))
    _drop_unreachable(module, module.function(symbol))
    return module


def _drop_unreachable(module: Module, root: Function) -> None:
    linkage, root.linkage = root.linkage, "external"
    symbol = root.name
    module.run_passes("globaldce,strip-dead-debug-info")
    module.function(symbol).linkage = linkage


def _restore(
    module: Module, declared: Mapping[str, tuple[str, str]], shared: set[str], renamed: Mapping[str, str]
) -> None:
    """llvm-extract makes every local a hidden global. Only the shared ones need to be."""
    for each in module.globals:
        linkage, visibility = declared.get(each.name, ("external", "default"))
        if each.is_local or linkage not in ("internal", "private"):
            continue
        if each.name in shared:
            each.name = renamed.get(each.name, each.name)
        elif _is_defined(each):
            each.visibility, each.linkage = visibility, linkage


def _is_defined(symbol: Global) -> bool:
    return not symbol.is_declaration and symbol.linkage != "available_externally"
