"""`hotpave apply`: the same binary again from a recipe, with no workload run."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from hotpave.build.base import unpack_counts
from hotpave.build.binary import build
from hotpave.build.references import build_pgo, build_plain
from hotpave.build.split import Split, split
from hotpave.ir import Module
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Binaries, Program
from hotpave.model.progress import Progress
from hotpave.model.recipe import FunctionRecipe, ProgramRecipe, Recipe
from hotpave.model.result import Applied
from hotpave.pipeline.allocator import check_allocators
from hotpave.pipeline.outputs import Outputs
from hotpave.pipeline.session import Session, open_session
from hotpave.pipeline.stored import load_recipe
from hotpave.pipeline.study import make_bases
from hotpave.versions.movable import moving_obstacle


def apply(
    path: Path, output: Path | None, progress: Progress, *, install: bool = False, strict: bool = False
) -> Applied:
    recipe = load_recipe(path)
    root = project_folder(path, recipe)
    outputs = Outputs(recipe.source, root, output, install, [path])
    with open_session(recipe.source, root, progress) as session:
        outputs.check_tree(session)
        progress.step("Applying the recipe")
        binaries, applied, stale = _follow(session, recipe)
        if strict and stale:
            raise HotpaveError(f"these functions have changed since the recipe was made: {', '.join(stale)}")
        return Applied(
            outputs=tuple(outputs.write(session, binaries)), applied=dict(applied), stale=tuple(stale)
        )


def project_folder(path: Path, recipe: Recipe) -> Path:
    """Where the recipe says that it is. A recipe that was moved away from its project is applied to this folder."""
    folder = (path.parent / recipe.folder).resolve()
    has_sources = folder.is_dir() and all((folder / file).exists() for file in recipe.source.files)
    return folder if has_sources else Path.cwd()


def _follow(session: Session, recipe: Recipe) -> tuple[Binaries, Counter[str], list[str]]:
    binaries = {name: session.path(name, "applied") for name in session.programs}
    applied, stale = Counter[str](), list[str]()
    if recipe.road == "O3":
        return {name: build_plain(p, binaries[name]) for name, p in session.programs.items()}, applied, stale
    recipes = {name: recipe.programs.get(name, ProgramRecipe()) for name in binaries}
    counts = {name: unpack_counts(each.pgo) for name, each in recipes.items()}
    prepared = session.prepared(recipe.keep)
    if recipe.road == "pgo":
        for name, program in session.programs.items():
            build_pgo(program, prepared[name], counts[name], binaries[name])
        return binaries, applied, stale
    check_allocators(session, recipes)
    for name, base in make_bases(session, prepared, counts).items():
        pieces, current = resume(session.programs[name], base, recipes[name], stale)
        applied += build(pieces, current, binaries[name], stale)
    return binaries, applied, stale


def resume(
    program: Program, base: bytes, recipe: ProgramRecipe, stale: list[str]
) -> tuple[Split, ProgramRecipe]:
    """The split that the recipe was made for, and the part of the recipe that still fits. Names the rest."""
    module = Module.parse(base)
    movable = {function.name: function for function in module.definitions}
    entries = {each.name: each for each in recipe.functions}
    names = [name for name in entries if name in movable and not moving_obstacle(movable[name])]
    pieces = split(program, base, names)
    units, functions = dict(pieces.units), []
    for name, entry in entries.items():
        if name in units and units[name].fingerprint == entry.fingerprint:
            units[name] = units[name].with_counts(entry.calls, entry.edges)
            functions.append(entry)
        else:
            stale.append(name)
            functions += [FunctionRecipe(name=name, fingerprint="")] if name in units else []
    return replace(pieces, units=units), recipe.model_copy(update={"functions": tuple(functions)})
