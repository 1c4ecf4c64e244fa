"""Takes a recipe apart into decisions that can be left out one by one, and finds those that a failure needs."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from hotpave.build.binary import LAYOUT
from hotpave.build.huge_pages import HUGE_PAGES
from hotpave.model.layout import Layout
from hotpave.model.recipe import Change, FunctionRecipe, ProgramRecipe, Variant

Recipes = Mapping[str, ProgramRecipe]
"""By program."""

_ORDER = "function order"


@dataclass(frozen=True)
class Step:
    """One decision. A change or option is the same step at every CPU level that has it."""

    program: str
    function: str
    """Empty for what belongs to the whole program, such as the order of functions."""
    what: Change | str
    """A change, or the name of a CPU level, of an LLVM option or of layout."""

    @property
    def name(self) -> str:
        return self.what if isinstance(self.what, str) else self.what.name


def steps_of(recipes: Recipes) -> list[Step]:
    """What others build on comes first, so a search names the last step that a failure needs."""
    return list(dict.fromkeys(step for name, recipe in recipes.items() for step in _steps(name, recipe)))


def _steps(program: str, recipe: ProgramRecipe) -> Iterator[Step]:
    if recipe.allocator != "system":
        yield Step(program, "", recipe.allocator)
    if recipe.huge_pages:
        yield Step(program, "", HUGE_PAGES)
    for function in recipe.functions:
        variants = function.variants
        decisions: list[Change | str] = [each.level for each in variants if each.level != "baseline"]
        decisions += (option for each in variants for option in each.options)
        decisions += (change for each in variants for change in each.changes)
        yield from (Step(program, function.name, what) for what in decisions)
    if recipe.layout:
        yield from (Step(program, symbol, LAYOUT) for symbol in recipe.layout.functions)
        yield Step(program, "", _ORDER)


def only(recipes: Recipes, steps: Collection[Step]) -> dict[str, ProgramRecipe]:
    """The same functions are still compiled apart, so nothing else about the build changes."""
    kept = set(steps)
    return {program: _restricted(program, recipe, kept) for program, recipe in recipes.items()}


def _restricted(program: str, recipe: ProgramRecipe, kept: set[Step]) -> ProgramRecipe:
    def restricted(function: FunctionRecipe) -> FunctionRecipe:
        def stays(what: Change | str) -> bool:
            return what == "baseline" or Step(program, function.name, what) in kept

        variants = tuple(
            Variant(
                level=each.level,
                changes=tuple(filter(stays, each.changes)),
                options=tuple(filter(stays, each.options)),
            )
            for each in function.variants
            if stays(each.level)
        )
        return function.model_copy(update={"variants": variants})

    layout = recipe.layout or Layout()
    blocks = {name: each for name, each in layout.functions.items() if Step(program, name, LAYOUT) in kept}
    order = layout.order if Step(program, "", _ORDER) in kept else ()
    return recipe.model_copy(
        update={
            "functions": tuple(map(restricted, recipe.functions)),
            "layout": Layout(functions=blocks, order=order) if blocks or order else None,
            "huge_pages": recipe.huge_pages if Step(program, "", HUGE_PAGES) in kept else None,
            "allocator": recipe.allocator if Step(program, "", recipe.allocator) in kept else "system",
        }
    )


def with_each_rival(recipes: Recipes) -> Iterator[Recipes]:
    """The recipes, and then each variant alone where a level has several, among which timing would choose."""

    def rivals(function: FunctionRecipe) -> list[list[Variant]]:
        levels = dict.fromkeys(each.level for each in function.variants)
        return [[each for each in function.variants if each.level == level] for level in levels]

    def alone(recipe: ProgramRecipe, turn: int) -> ProgramRecipe:
        functions = tuple(
            function.model_copy(update={"variants": tuple(own[turn % len(own)] for own in rivals(function))})
            for function in recipe.functions
        )
        return recipe.model_copy(update={"functions": functions})

    yield recipes
    most = max((len(own) for r in recipes.values() for f in r.functions for own in rivals(f)), default=1)
    for turn in range(most if most > 1 else 0):
        yield {name: alone(recipe, turn) for name, recipe in recipes.items()}


def narrow(recipes: Recipes, problem_of: Callable[[Recipes], str | None]) -> tuple[list[Step], str | None]:
    """The steps that the failure needs, in the recipe's order, and what goes wrong with them alone.

    A binary search finds the shortest failing prefix, whose last step is needed. That is repeated on the steps
    before it until the needed ones fail by themselves: about log2(steps) builds for each.
    """

    @cache
    def problem(steps: frozenset[Step]) -> str | None:
        return problem_of(only(recipes, steps))

    def fails_with_first(count: int) -> bool:
        return problem(frozenset([*suspects[:count], *needed])) is not None

    suspects, needed = steps_of(recipes), list[Step]()
    if not fails_with_first(len(suspects)):
        return [], None
    while not fails_with_first(0):
        shortest = bisect_left(range(len(suspects)), True, lo=1, key=fails_with_first)
        suspects, needed = suspects[: shortest - 1], [suspects[shortest - 1], *needed]
    return needed, problem(frozenset(needed))
