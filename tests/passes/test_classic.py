"""The class problems of EECS 583's lecture on classic optimizations, each with its worked answer.

The registers are C variables, so they start in memory, and loads and stores go through integer addresses.
"""

from collections import Counter

from hotpave.analysis.loops import Loops
from hotpave.ir import Module
from hotpave.passes.classic import CLASSIC
from hotpave.passes.recurrence.expansion import induction_variables
from hotpave.toolchain import clang
from hotpave.toolchain.compile import optimize

RAW = ("-O0", "-w", "-Xclang", "-disable-O0-optnone", "-fno-discard-value-names", "-c", "-emit-llvm", "-o-")
# Like the lecture's machine, it has only base and displacement, so no product hides in an address.
TARGET = "--target=riscv64-linux-gnu"


def solved(source, *passes):
    bitcode = clang(*RAW, TARGET, "-xc", "-", stdin=f"#define at(x) (*(long *)(x))\n{source}".encode())
    for name in passes:
        bitcode = optimize(bitcode, CLASSIC[name])
    return Module.parse(bitcode).function("f")


def opcodes(code):
    return Counter(each.opcode for each in code.instructions)


def named(code, opcode):
    return [each for each in code.instructions if each.opcode == opcode]


def test_constant_propagation_folding_and_dead_code():
    source = """void f(void) {
        long r1 = 0, r2 = 10, r3 = 0, r4, r6, r7;
        do {
            r4 = 1; r7 = r1 * 4; r6 = 8;
            if (r3 > 0) { r2 = 0; r6 = r6 * r7; r3 = r2 / r6; }
            else { r3 = r4; r3 = r3 + r2; r1 = r6; }
            r2 = r2 + 1; r1 = r1 + 1;
        } while (r1 < 100);
        at(r1) = r3;
    }"""
    function = solved(source, "constant-propagation", "constant-folding", "dead-code")
    # One arm is left with r2 = 0, r3 = 0, and the other with r3 = 1 + r2, r1 = 8.
    assert not {"mul", "sdiv"} & set(opcodes(function))
    joined = {phi.name[:2]: {each.integer for each in phi.operands} for phi in named(function, "phi")[3:]}
    assert joined == {"r1": {8, None}, "r2": {0, None}, "r3": {0, None}}
    assert [[each.integer for each in add.operands].count(1) for add in named(function, "add")] == [1, 1, 1]


def test_dead_code_copy_propagation_and_cse():
    source = """void f(long r1, long r3, long r5, long r12, long r15) {
        long r4 = r1, r6 = r15, r2 = r3 * r4, r8 = r2 + r5, r9 = r3, r7 = at(r2), r10, r11;
        if (r2 > r8) {
            r5 = r9 * r4; r11 = r2; r12 = at(r11);
            if (r12 != 0) goto last;
        }
        r3 = at(r2); r10 = r3 / r6; r11 = r8; at(r11) = r7;
        last: at(r12) = r3;
    }"""
    function = solved(source, "dead-code", "copy-propagation", "cse")
    counts = opcodes(function)
    assert [counts[each] for each in ("mul", "add", "load", "sdiv", "store")] == [1, 1, 1, 0, 2]
    assert {each.name for each in named(function, "mul")[0].operands} == {"r1", "r3"}
    (r7,) = named(function, "load")
    assert named(function, "icmp")[1].operands[0] is r7
    assert named(function, "store")[0].operands[0] is r7


def test_licm_hoists_the_load_and_what_follows_from_it():
    source = """long A;
    void f(long r2, long r3, long *restrict memory, const volatile int *restrict unknown) {
        long r1 = 3, *r5 = &A, r4, r7, r8;
        do {
            r4 = *r5; r7 = r4 * 3;
            if (*unknown) { r8 = r2 + 1; r7 = r8 * r4; } else r3 = r2 + 1;
            r1 = r1 + r7;
            memory[r1] = r3;
        } while (*unknown);
    }"""
    function = solved(source, "licm")
    (loop,) = Loops(function)
    assert [opcodes(loop)[each] for each in ("mul", "add")] == [0, 1]
    assert [each.address.name for each in named(loop, "load")] == ["unknown", "unknown"]


def test_licm_migrates_a_global_variable():
    source = """long g;
    void f(long n) { do { long r4 = g + 1; if (n & 1) g = g * r4; g = r4; } while (--n); }"""
    function = solved(source, "licm")
    (loop,) = Loops(function)
    assert [opcodes(loop)[each] for each in ("load", "store")] == [0, 0]
    assert [opcodes(function)[each] for each in ("load", "store")] == [1, 1]


def test_strength_reduction_turns_products_into_induction_variables():
    source = """void f(long r4, long r9, long n, volatile long *out) {
        do { *out = r4 - 3; r4 = r4 + 1; *out = r4 * r9; *out = r4 << 2; } while (r4 != n);
    }"""
    (loop,) = Loops(solved(source, "strength-reduction"))
    assert not {"mul", "shl"} & set(opcodes(loop))
    assert {4, "r9"} <= {each.step.name or each.step.integer for each in induction_variables(loop)}


def test_the_class_problem_of_strength_reduction():
    source = """void f(long r5, long n, char *memory, volatile long *out) {
        long r1 = 0, r2 = 0, r3, r4, r6, r7, r9, r10, r11, r12, r13;
        do {
            r5 = r5 + 1; r11 = r5 * 2; r10 = r11 + 2; r12 = at(memory + r10);
            r9 = r1 << 1; r4 = r9 - 10; r3 = at(memory + r4 + 4); r3 = r3 + 1; at(memory + r4) = r3;
            r7 = r3 << 2; r6 = at(memory + r7); r13 = r2 - 1; r1 = r1 + 1; r2 = r2 + 1;
        } while (r2 != n);
        *out = r13; *out = r12; *out = r6; *out = r10;
    }"""
    (loop,) = Loops(solved(source, "strength-reduction", "dead-code"))
    # r3 comes from memory, so r7 = r3 << 2 is the one product that has to stay.
    assert opcodes(loop)["mul"] == 0
    assert [each.operands[1].integer for each in named(loop, "shl")] == [2]


def test_renaming_gives_each_lifetime_a_name():
    source = """void f(long r2, long r3, long r4, long r5, long r7, long r8) {
        long r1 = r2 + r3; r3 = r4 + r5; r1 = r7 * r8; r7 = r1 + r5; r1 = r3 + 4; r4 = r7 + 4;
    }"""
    _, b, c, d, e, f = solved(source, "renaming").entry.body
    assert (d.operands[0], e.operands[0], f.operands[0]) == (c, b, d)
    assert [each.name for each in c.operands] == ["r7", "r8"]


def test_renaming_joins_only_the_definitions_of_one_web():
    source = """void f(int c, volatile long *out) {
        long y;
        if (c) y = 1; else y = 2;
        *out = y; y = 3; *out = y;
    }"""
    function = solved(source, "renaming")
    web, alone = (store.operands[0] for store in named(function, "store"))
    assert ({each.integer for each in web.operands}, alone.integer) == ({1, 2}, 3)
