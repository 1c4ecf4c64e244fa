import random

from hotpave.analysis.ranges import Range, value_range
from hotpave.ir import Builder, Module
from hotpave.passes.lockstep.products import as_product

OPERATIONS = ["add", "sub", "mul", "and", "shl", "ashr", "lshr", "sext", "zext", "select"]
BYTES = [-128, -127, -1, 0, 1, 2, 126, 127]


def expression(rng, builder, inputs, depth):
    """A 32-bit value. LLVM folds it to a constant if the inputs are constants."""
    if not depth:
        return builder.cast(rng.choice(["sext", "zext"]), rng.choice(inputs), builder.context.i32)
    operation, left = rng.choice(OPERATIONS), expression(rng, builder, inputs, depth - 1)
    if operation.endswith("ext"):
        return builder.cast(operation, builder.resize(left, builder.context.i16), left.type)
    if "sh" in operation:
        return builder.binary(operation, left, rng.randrange(24))
    right = expression(rng, builder, inputs, rng.randrange(depth))
    if operation == "select":
        return builder.select(builder.icmp("ult", left, right), left, right)
    return builder.binary(operation, left, right)


def empty_function():
    function = Module.parse("define void @f(i8 %a, i8 %b) { ret void }").function("f")
    return function, Builder(function.entry.terminator)


def test_every_value_lies_in_its_range():
    function, builder = empty_function()
    informative = 0
    for seed in range(150):
        claimed = value_range(expression(random.Random(seed), builder, function.arguments, 3))
        informative += claimed != Range.of_width(32)
        for a, b in zip(BYTES * 2, BYTES + BYTES[::-1], strict=True):
            inputs = [builder.context.i8.constant(each) for each in (a, b)]
            assert claimed.low <= expression(random.Random(seed), builder, inputs, 3).integer <= claimed.high
    assert informative > 100


def test_a_product_is_found_through_casts_and_scales_but_not_if_it_may_wrap():
    function, builder = empty_function()
    a, b = (builder.resize(each, builder.context.i64, signed=True) for each in function.arguments)
    assert as_product(builder.mul(builder.binary("shl", a, 20), b)) == (*function.arguments, 1 << 20)
    assert as_product(builder.mul(builder.binary("shl", a, 55), b)) is None
