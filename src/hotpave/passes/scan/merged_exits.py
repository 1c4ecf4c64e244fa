"""Writes one exit in place of several."""

from hotpave.ir import Builder, Instruction, Value
from hotpave.passes.scan.exit_merging import Alike, Either, Jump, MergedExit, PerLane, Shifted
from hotpave.rewrite.guard import Guard


def write_exit(builder: Builder, merged: MergedExit, lane: Value | None) -> None:
    """Ends the builder's block. `lane` is a 64-bit integer, and may be missing if the exit does not need it."""
    values = _Values(builder, lane)
    if isinstance(merged, Jump):
        for phi, value in merged.values.items():
            phi.add(values.of(value), builder.block)
        builder.jump(merged.target)
        return
    if_true, if_false = (builder.function.add_block("exits.decided", after=builder.block) for _ in range(2))
    builder.branch(values.of(merged.condition), if_true, if_false, merged.like.weights)
    write_exit(Builder(if_true, like=merged.like), merged.if_true, lane)
    write_exit(Builder(if_false, like=merged.like), merged.if_false, lane)


class _Values:
    """Computes a merged exit's values. The original computes them too when it takes that exit, so loads are plain."""

    def __init__(self, builder: Builder, lane: Value | None) -> None:
        self._builder = builder
        self._lane = lane
        self._made: dict[PerLane, Value] = {}

    def of(self, value: PerLane) -> Value:
        if isinstance(value, Value):
            return value
        if value not in self._made:
            match value:
                case Shifted():
                    self._made[value] = self._shifted(value)
                case Alike():
                    self._made[value] = self._alike(value)
                case Either():
                    self._made[value] = self._either(value)
        return self._made[value]

    def _either(self, value: Either) -> Value:
        assert self._lane
        builder = self._builder
        choice = builder.select(
            builder.icmp("eq", self._lane, 0), self.of(value.first), self.of(value.second)
        )
        if isinstance(choice, Instruction):
            choice.mark("unpredictable")
        return choice

    def _shifted(self, value: Shifted) -> Value:
        builder, constant = self._builder, self._constant(value.constants)
        if value.like.type.is_pointer:
            return builder.offset(Guard(builder).pointer(value.form), constant)
        return builder.resize(builder.add(Guard(builder).integer(value.form), constant), value.like.type)

    def _constant(self, constants: tuple[int, ...]) -> Value:
        builder, word = self._builder, self._builder.context.i64
        first, step = constants[0], constants[-1] - constants[-2] if len(constants) > 1 else 0
        if len(set(constants)) == 1:
            return word.constant(first)
        assert self._lane
        if all(constant == first + lane * step for lane, constant in enumerate(constants)):
            return builder.add(builder.mul(self._lane, step), first)
        return builder.extract(word.vector(len(constants)).constants(list(constants)), self._lane)

    def _alike(self, value: Alike) -> Value:
        operands = [self.of(operand) for operand in value.operands]
        copy = self._builder.copy(value.instructions[0])
        for index, operand in enumerate(operands):
            copy.set_operand(index, operand)
        copy.drop_promises()
        copy.drop_alias_tags()
        if copy.opcode == "load":
            copy.alignment = min(load.alignment for load in value.instructions)
        return copy
