"""`hotpave apply`: the same binary again from a recipe, with no workload run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from hotpave.build.base import Modules
from hotpave.build.binary import build
from hotpave.build.counts import unpack_counts
from hotpave.build.split import Split, split
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Binaries, Program, plain_name
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe, Recipe
from hotpave.model.result import Applied
from hotpave.passes.driver import unknown
from hotpave.pipeline.steps.allocator import check_allocators
from hotpave.pipeline.steps.environment import as_recorded
from hotpave.pipeline.steps.migration import (
    counts_by_file,
    known_edges,
    refitted,
    source_symbol,
    with_new_symbols,
)
from hotpave.pipeline.steps.outputs import Outputs
from hotpave.pipeline.steps.project import project_folder
from hotpave.pipeline.steps.session import Session, open_session
from hotpave.pipeline.steps.stored import load_recipe
from hotpave.pipeline.steps.study import bases_of, build_by_llvm
from hotpave.versions.movable import moving_obstacle


def apply(
    path: Path, output: Path | None, progress: Progress, *, install: bool = False, strict: bool = False
) -> Applied:
    recipe = load_recipe(path)
    for program in recipe.programs.values():
        # Bad counts are refused before the build, and not after it.
        unpack_counts(program.pgo)
    root = project_folder(path, recipe)
    outputs = Outputs(recipe.source, root, output, install, [path])
    if root != Path.cwd():
        progress.note(f"Building the project in {root}.")
    with (
        as_recorded(recipe, root, progress, strict=strict),
        open_session(recipe.source, root, progress, recipe.keep) as session,
    ):
        outputs.check_tree(session)
        binaries, applied, stale = _follow(session, recipe)
        if strict and stale:
            raise HotpaveError(f"these functions have changed since the recipe was made: {', '.join(stale)}")
        return Applied(
            outputs=tuple(outputs.write(session, binaries)), applied=dict(applied), stale=tuple(stale)
        )


def _follow(session: Session, recipe: Recipe) -> tuple[Binaries, Counter[str], list[str]]:
    applied, counts = Counter[str](), narrow_to(session, recipe)
    stale = [f"all of {name}" for name in recipe.programs if name not in session.programs]
    if recipe.road != "hotpave":
        return build_by_llvm(session, recipe.road, counts), applied, stale
    recipes = {name: recipe.programs.get(name, ProgramRecipe()) for name in session.programs}
    check_allocators(session, recipes)
    binaries = {name: session.path(name, "applied") for name in recipes}
    for name, bases in bases_of(session, counts).items():
        pieces, current = resume(session.programs[name], bases, recipes[name], stale)
        session.progress.step("Generating code")
        applied += build(pieces, current, binaries[name], session.progress, stale)
    return binaries, applied, stale


def narrow_to(session: Session, recipe: Recipe) -> dict[str, str]:
    """Leaves the files as built that the recipe's binary had so, and returns each program's counts."""
    strange = [name for name in recipe.programs if name not in session.programs]
    # A library that came along may be renamed or dropped in a later release, but not the program that was asked for.
    if strange and next(iter(session.programs)) not in recipe.programs:
        raise HotpaveError(
            f"'programs' of the recipe is wrong: {unknown('program', strange[0], session.programs)}"
        )
    counts = {}
    for name, program in session.programs.items():
        own = recipe.programs.get(name, ProgramRecipe())
        text = unpack_counts(own.pgo)
        counts[name] = counts_by_file(text, program) if recipe.format == 1 else text
        session.keep_files(name, own.as_built)
    session.leave_cold_files(counts)
    return counts


def resume(
    program: Program, bases: Modules, recipe: ProgramRecipe, stale: list[str]
) -> tuple[Split, ProgramRecipe]:
    """The split that the recipe was made for, and the part of the recipe that still fits. Names the rest."""
    places = _places(program, bases, recipe.functions)
    pieces = split(program, bases, list(places))
    units, functions = {}, []
    for unit, entry in zip(pieces.units.values(), places.values(), strict=True):
        if entry.file:
            is_whole = unit.fingerprint == entry.fingerprint
            current = entry if is_whole else FunctionRecipe(name=entry.name, fingerprint="")
        else:
            current, is_whole = refitted(unit, entry)
        stale += [] if is_whole else [entry.name]
        units[unit.name] = unit.with_counts(current.calls, current.edges)
        functions.append(
            current.model_copy(update={"name": unit.name, "file": unit.file, "fingerprint": unit.fingerprint})
        )
    stale += (entry.name for entry in recipe.functions if entry not in places.values())
    symbols = {
        e.name: unit.symbol for unit, e in zip(units.values(), places.values(), strict=True) if not e.file
    }
    layout = with_new_symbols(recipe.layout, symbols) if recipe.layout and symbols else recipe.layout
    return replace(pieces, units=units), recipe.model_copy(
        update={"functions": tuple(functions), "layout": layout}
    )


def _places(
    program: Program, bases: Modules, entries: Sequence[FunctionRecipe]
) -> dict[tuple[str, str], FunctionRecipe]:
    """For each entry that can still be compiled apart, its file and its name in that file's base."""

    @lru_cache(maxsize=4)
    def definitions(file: str) -> dict[str, Function]:
        return {plain_name(each.name): each for each in Module.parse(bases[file].read_bytes()).definitions}

    places: dict[tuple[str, str], FunctionRecipe] = {}
    for entry in entries:
        name = plain_name(entry.name) if entry.file else source_symbol(entry.name)
        stem = name.partition(".")[0]
        holding = (file.name for file in program.files if file.survey and stem in file.survey.functions)
        files = [file for file in ([entry.file] if entry.file else holding) if file in bases]
        found = [(file, each) for file in files if (each := definitions(file).get(name))]
        found = [
            pair for pair in found if (pair[0], pair[1].name) not in places and not moving_obstacle(pair[1])
        ]
        found.sort(key=lambda pair: -len(known_edges(pair[1], entry.edges)))
        places |= {(file, function.name): entry for file, function in found[:1]}
    return places
