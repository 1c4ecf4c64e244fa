import pytest

from hotpave.analysis.expressions import back_substitute
from hotpave.analysis.latency import Arrivals
from hotpave.ir import Module
from support.chains import check, transform
from support.kernels.tree_height import program


def reduced(body, kind="i32"):
    """The result's arrival before and after the pass, and the function."""
    arguments = ", ".join(f"{kind} %r{number}" for number in range(1, 7))
    module = Module.parse(f"define {kind} @f({arguments}) {{\n{body}\nret {kind} %result\n}}")
    function = module.function("f")

    def height():
        return Arrivals(function.blocks).of(function.entry.terminator.operands[0])

    before = height()
    transform(module, "tree-height")
    return before, height(), function


def terms(function):
    expression = back_substitute(function.entry.terminator.operands[0], lambda _: True)
    return {term.value.name or term.value.integer: term.factor for term in expression.terms}


def test_six_terms_take_three_levels_and_no_more_operations():
    before, after, function = reduced("""
        %r9 = add nsw i32 %r1, %r2
        %r10 = add nsw i32 %r9, %r3
        %r11 = sub nsw i32 %r10, %r4
        %r12 = add nsw i32 %r11, %r5
        %result = sub nsw i32 %r12, %r6""")
    assert (before, after, len(function.entry.body)) == (5, 3, 5)
    assert terms(function) == {"r1": 1, "r2": 1, "r3": 1, "r4": -1, "r5": 1, "r6": -1}
    assert "nsw" not in str(function)


def test_the_class_problem_with_latencies_and_arrival_times():
    # The shifts make r4 arrive at 1 and r5 at 2. The answer is r1 * r2 + (((r3 + r6) + r4) - r5).
    before, after, function = reduced("""
        %late4 = lshr i32 %r4, 1
        %half = lshr i32 %r5, 1
        %late5 = lshr i32 %half, 1
        %r10 = mul i32 %r1, %r2
        %r11 = add i32 %r10, %r3
        %r12 = add i32 %r11, %late4
        %r13 = sub i32 %r12, %late5
        %result = add i32 %r13, %r6""")
    assert (before, after) == (7, 4)
    joined = [{each.name for each in step.operands} - {""} for step in function.entry.body[4:]]
    assert joined == [{"r3", "r6"}, {"late4"}, {"late5"}, {"r10"}]
    assert terms(function) == {"r10": 1, "r3": 1, "late4": 1, "late5": -1, "r6": 1}


def test_literals_are_combined():
    _, after, function = reduced("%a = add i32 %r1, 3\n%b = add i32 %a, %r2\n%result = sub i32 %b, 10")
    assert after == 2
    assert terms(function) == {-7: 1, "r1": 1, "r2": 1}


@pytest.mark.parametrize(("flags", "height"), [("", 9), ("reassoc", 6)])
def test_floating_point_needs_the_users_permission(flags, height):
    body = "%a = fadd F double %r1, %r2\n%b = fsub F double %a, %r3\n%result = fadd F double %b, %r4"
    assert reduced(body.replace("F", flags), "double")[:2] == (9, height)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_kernels(tmp_path, seed):
    counts, _ = check(tmp_path, program(seed), "tree-height")
    assert sum(counts.values()) >= 8


def test_scalable_vectors_keep_their_order():
    body = "%a = fadd T %r1, %r2\n%b = fadd T %a, %r3\n%result = fadd T %b, %r4"
    kind = "<vscale x 4 x float>"
    assert reduced(body.replace("T", kind), kind)[:2] == (9, 9)
