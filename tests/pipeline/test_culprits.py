from random import Random

import pytest

from hotpave.model.layout import FunctionLayout, Layout
from hotpave.model.recipe import Change, FunctionRecipe, ProgramRecipe, Variant
from hotpave.pipeline.steps.culprits import narrow, only, steps_of, with_each_rival


def function(name):
    changes = tuple(Change(name="peel", site=site) for site in range(1, 20))
    wide = Variant(
        level="x86-64-v3", changes=(*changes, Change(name="widen", site=1)), options=("no-unroll",)
    )
    return FunctionRecipe(name=name, fingerprint="", variants=(Variant(changes=changes), wide))


LAYOUT = Layout(functions={"f": FunctionLayout(fingerprint="", order="0 1")}, order=("g", "f"))
RECIPES = {
    "program": ProgramRecipe(functions=(function("f"), function("g")), layout=LAYOUT),
    "library": ProgramRecipe(functions=(function("f"),)),
}
STEPS = steps_of(RECIPES)


def test_all_steps_make_the_recipe_and_none_leave_plain_functions():
    assert only(RECIPES, STEPS) == RECIPES
    bare = only(RECIPES, [])["program"]
    assert bare.layout is None
    assert [each.variants for each in bare.functions] == [(Variant(),)] * 2


@pytest.mark.parametrize("count", [1, 2, 3])
def test_finds_just_the_needed_steps_in_few_builds(count):
    independent = [step for step in STEPS if step.name not in ("widen", "no-unroll")]
    for seed in range(10):
        guilty, builds = set(Random(seed).sample(independent, count)), []

        def problem_of(recipes, guilty=guilty, builds=builds):
            builds.append(recipes)
            return "wrong" if guilty <= set(steps_of(recipes)) else None

        found, problem = narrow(RECIPES, problem_of)
        assert (set(found), problem) == (guilty, "wrong")
        assert len(builds) <= 2 + count * (1 + len(STEPS).bit_length())


def test_a_change_that_only_one_level_has_needs_that_level():
    def problem_of(recipes):
        return "wrong" if any(step.name == "widen" for step in steps_of(recipes)) else None

    assert [step.name for step in narrow(RECIPES, problem_of)[0]] == ["x86-64-v3", "widen"]


def test_blames_no_step_if_it_never_or_always_fails():
    assert narrow(RECIPES, lambda _: None) == ([], None)
    assert narrow(RECIPES, lambda _: "wrong") == ([], "wrong")


def test_variants_that_timing_chooses_among_are_also_tried_alone():
    rivals = (Variant(), Variant(options=("no-unroll",)))
    recipes = {
        "program": ProgramRecipe(functions=(FunctionRecipe(name="f", fingerprint="", variants=rivals),))
    }
    tried = [each["program"].functions[0].variants for each in with_each_rival(recipes)]
    assert tried == [rivals, rivals[:1], rivals[1:]]
    assert list(with_each_rival(RECIPES)) == [RECIPES]
