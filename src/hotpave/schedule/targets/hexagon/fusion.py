"""The comparisons that Hexagon can fuse with a branch."""

from functools import cache

from hotpave.schedule.machine import Instruction, Register
from hotpave.schedule.targets.hexagon.description import Opcode, opcodes, span
from hotpave.schedule.targets.hexagon.instructions import make

# The test that the fused branch names, and whether the comparison is its negation.
TESTS = {
    "C2_cmpeq": ("cmpeq", False),
    "C2_cmpgt": ("cmpgt", False),
    "C2_cmpgtu": ("cmpgtu", False),
    "C2_cmpeqi": ("cmpeqi", False),
    "C2_cmpgti": ("cmpgti", False),
    "C2_cmpgtui": ("cmpgtui", False),
    "S2_tstbit_i": ("tstbit0", False),
    "C4_cmpneq": ("cmpeq", True),
    "C4_cmplte": ("cmpgt", True),
    "C4_cmplteu": ("cmpgtu", True),
    "C4_cmpneqi": ("cmpeqi", True),
    "C4_cmpltei": ("cmpgti", True),
    "C4_cmplteui": ("cmpgtui", True),
    "S4_ntstbit_i": ("tstbit0", True),
}
WITH_SECOND_NEW = {"cmpeq": "cmpeq", "cmpgt": "cmplt", "cmpgtu": "cmpltu"}
WITH_MINUS_ONE = {"cmpeqi": "cmpeqn1", "cmpgti": "cmpgtn1"}
COMPOUND_REGISTERS = span("r", 0, 7) | span("r", 16, 23) | span("p", 0, 1)


def _test(comparison: Instruction) -> str | None:
    test = TESTS[comparison.opcode][0] if comparison.opcode in TESTS else None
    if test is None or not comparison.constants:
        return test
    if comparison.constants[0] == -1:
        return WITH_MINUS_ONE.get(test)
    return test if comparison.constants[0] in range(1 if test == "tstbit0" else 32) else None


@cache
def compound(comparison: Instruction) -> bool:
    """Whether it fits into one word with a branch, and still sets its predicate."""
    plain = _test(comparison) is not None and not TESTS[comparison.opcode][1]
    return plain and not (comparison.reads | comparison.defs) & ~COMPOUND_REGISTERS


@cache
def new_value_jump(comparison: Instruction, fresh: Register) -> tuple[Opcode, Instruction, bool] | None:
    """The opcode, the comparison with its sources in the opcode's order, and whether the test is negated."""
    test = _test(comparison)
    if test is None or comparison.sources.count(fresh) != 1:
        return None
    if comparison.sources[0] != fresh:
        if test == "cmpeq":
            comparison = make(
                comparison.opcode, comparison.results, comparison.sources[::-1], (), None, False, None
            )
        test = WITH_SECOND_NEW[test]
    return opcodes()[f"J4_{test}_t_jumpnv_t"], comparison, TESTS[comparison.opcode][1]
