"""How many cycles an instruction takes, and when each value arrives on a machine of unlimited width.

The figures are typical of the out-of-order x86-64 and AArch64 cores of the last ten years. They only rank
alternatives: timing decides what stays.
"""

from collections.abc import Sequence

from hotpave.analysis.effects import DIVISIONS
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Call, Instruction, Phi, Value

_FREE = ("phi", "trunc", "zext", "bitcast", "freeze", "ptrtoint", "inttoptr", "extractvalue")
_CYCLES = {
    **dict.fromkeys(_FREE, 0),
    **dict.fromkeys(DIVISIONS, 18),
    **dict.fromkeys(("fadd", "fsub", "fcmp", "mul", "ctpop", "ctlz", "cttz", "extractelement"), 3),
    **dict.fromkeys(("fmul", "fma", "fmuladd", "fptrunc", "fpext", "load"), 4),
    **dict.fromkeys(("sitofp", "uitofp", "fptosi", "fptoui"), 5),
    **dict.fromkeys(("fdiv", "sqrt"), 14),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), 2),
    **dict.fromkeys(("call", "invoke", "frem"), 20),
}
# Enough for the slowest cycle of dependences to pull ahead of the chains that start afresh in each iteration.
_ITERATIONS = 4


def cycles(operation: str) -> int:
    """The latency of an opcode or an intrinsic."""
    return _CYCLES.get(operation, 1)


def latency(instruction: Instruction) -> int:
    if isinstance(instruction, Call):
        if instruction.asm and not instruction.asm.template:
            return 0
        return cycles(instruction.intrinsic or "call")
    opcode = instruction.opcode
    if opcode == "mul" and (factor := instruction.operands[1].integer) is not None:
        return scaling_latency(factor)
    if opcode in DIVISIONS and instruction.operands[1].integer:
        # A multiplication by the reciprocal and a shift; a remainder multiplies back and subtracts.
        return 4 if opcode.endswith("div") else 8
    return cycles(opcode)


def scaling_latency(factor: int) -> int:
    """The latency of multiplying by a constant, which may take only a shift, or a shift and an addition."""
    size = abs(factor)
    if size <= 1:
        return 0
    if size.bit_count() == 1 or size in (3, 5, 9):
        return 1
    return 2 if (size - 1).bit_count() == 1 or (size + 1).bit_count() == 1 else cycles("mul")


class Arrivals:
    """The times at which the values of some blocks are ready, if all that comes from elsewhere is ready at 0.

    The blocks are in reverse postorder. Those of a loop are followed for a few iterations, so that what waits for
    the previous iteration arrives late.
    """

    def __init__(self, blocks: Sequence[Block], loop: Loop | None = None) -> None:
        self._times: dict[Value, int] = {}
        self.period = 0
        """The cycles from one iteration to the next that the dependences alone enforce."""
        carried = loop.header.phis if loop else []
        inside = [each for block in blocks for each in block if each not in carried]
        steps = [(each, each.operands, latency(each)) for each in inside]
        for iteration in range(_ITERATIONS if loop else 1):
            if iteration:
                self._carry(carried)
            for instruction, operands, delay in steps:
                self._times[instruction] = max(map(self.of, operands), default=0) + delay

    def of(self, value: Value) -> int:
        return self._times.get(value, 0)

    def set(self, value: Value, time: int) -> None:
        self._times[value] = time

    def update(self, instruction: Instruction) -> None:
        """Computes an instruction's time again, since its operands may arrive at other times now."""
        self._times[instruction] = max(map(self.of, instruction.operands), default=0) + latency(instruction)

    def _carry(self, phis: list[Phi]) -> None:
        starts: dict[Value, int] = {phi: max(map(self.of, phi.operands)) for phi in phis}
        self.period = max((time - self.of(phi) for phi, time in starts.items()), default=0)
        self._times |= starts
