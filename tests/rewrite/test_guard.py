from hotpave.analysis.linear import linear
from hotpave.ir import Builder, Module
from hotpave.rewrite.guard import Guard


def test_a_variable_that_was_never_set_does_not_poison_the_guard():
    function = Module.parse("define void @f() { ret void }").function("f")
    guard = Guard(Builder(function.entry.terminator))
    assert guard.integer(linear(function.context.i64.poison)).opcode == "freeze"
