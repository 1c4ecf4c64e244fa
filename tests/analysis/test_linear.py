import random

import pytest

from hotpave.analysis.induction import Induction
from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loops
from hotpave.ir import Module


def random_steps(rng):
    """Arithmetic on %v0 and %y that wraps freely in 8 bits, and then in 64."""

    def arithmetic(kind, others):
        opcode = rng.choice(["add", "sub", "mul", "shl", "xor"])
        right = {"shl": rng.randrange(4), "xor": -1, "mul": rng.randint(-3, 5)}.get(opcode)
        return (
            f"{opcode} {kind} %v, {rng.choice([rng.randint(-128, 127), *others]) if right is None else right}"
        )

    steps = [arithmetic("i8", ["%y"]) for _ in range(rng.randrange(4))]
    steps += [f"{rng.choice(['zext', 'sext'])} i8 %v to i64", *(arithmetic("i64", []) for _ in range(2))]
    return "\n".join(f"%v{at + 1} = {step.replace('%v', f'%v{at}')}" for at, step in enumerate(steps)), len(
        steps
    )


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def execute(function, inputs):
    values = dict(zip(function.arguments, inputs, strict=True))
    for instruction in function.entry.body:
        left, right = [*(values.get(each, each.integer) for each in instruction.operands), 0][:2]
        results = {"add": left + right, "sub": left - right, "mul": left * right, "xor": left ^ right}
        results |= {"shl": left << right % 64, "zext": left % 256, "sext": left}
        values[instruction] = signed(results[instruction.opcode], instruction.type.bits)
    return values


def evaluate(form, values):
    parts = (
        factor * (values[value] if is_signed else values[value] % (1 << value.type.bits))
        for (value, is_signed), factor in form.terms.items()
    )
    return signed(form.constant + sum(parts), 64)


def fits(assumption, values):
    number = evaluate(assumption.form, values)
    return 0 <= number + (assumption.signed << assumption.bits - 1) < 1 << assumption.bits


@pytest.mark.parametrize("assume", [False, True])
def test_forms_equal_the_values_wherever_their_assumptions_hold(assume):
    rng, compared = random.Random(1), 0
    for _ in range(150):
        steps, last = random_steps(rng)
        function = Module.parse(f"define i64 @f(i8 %v0, i8 %y) {{\n{steps}\nret i64 %v{last}\n}}").function(
            "f"
        )
        result = function.entry.terminator.operands[0]
        form = linear(result, assume=assume)
        for _ in range(10):
            values = execute(function, [rng.randint(-128, 127), rng.randint(-128, 127)])
            if all(fits(each, values) for each in form.assumptions):
                assert evaluate(form, values) == values[result], steps
                compared += 1
    assert compared > 500


def counting_loop(flag):
    function = Module.parse(f"""
    define void @f(ptr %a, i32 %first, i32 %n) {{
    entry:
      br label %loop
    loop:
      %i = phi i32 [ %first, %entry ], [ %next, %loop ]
      %wide = sext i32 %i to i64
      %at = getelementptr i32, ptr %a, i64 %wide
      %next = add {flag} i32 %i, -2
      %leave = icmp sge i32 %n, %next
      br i1 %leave, label %done, label %loop
    done:
      ret void
    }}""").function("f")
    (loop,) = Loops(function)
    return loop, {each.name: each for each in [*function.instructions, *function.arguments]}


def test_an_index_that_may_wrap_has_a_stride_only_under_an_assumption():
    loop, named = counting_loop("")
    assert Induction(loop).affine(named["at"]) is None
    address = Induction(loop, assume=True).affine(named["at"])
    assert address.stride == -8
    assert [(each.bits, each.signed) for each in address.assumptions] == [(32, True)]


def test_a_promise_not_to_wrap_needs_no_assumption():
    loop, named = counting_loop("nsw")
    address = Induction(loop).affine(named["at"])
    assert (address.stride, address.assumptions) == (-8, ())


def test_a_counted_exit_is_written_as_the_condition_for_staying():
    loop, named = counting_loop("")
    (counted,) = Induction(loop).counted_exits()
    assert (counted.predicate, counted.counter.stride) == ("sgt", -2)
    assert counted.operands == (named["next"], named["n"])
