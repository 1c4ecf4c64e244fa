import random
import re
import subprocess
import sys
from importlib import resources
from itertools import pairwise
from pathlib import Path

import pytest

from hotpave import toolchain
from hotpave.schedule import placement
from hotpave.schedule.flow import Block, Function
from hotpave.schedule.machine import Guard, advance, stall
from hotpave.schedule.memory import Access
from hotpave.schedule.targets.hexagon import fusion
from hotpave.schedule.targets.hexagon import tools as hexagon
from hotpave.schedule.targets.hexagon.description import REGISTERS, opcodes
from hotpave.schedule.targets.hexagon.instructions import make
from hotpave.schedule.targets.hexagon.program import Program, Scheduled
from hotpave.schedule.targets.hexagon.writer import write_function
from support.tools import lacking
from support.vliw import MACHINE, OPCODES, RETURN, instruction

# Not the aliases that only the assembler knows, nor what came after v67.
COMPILED = r"[ACFLMS][24]_(?!.*(map|_aq|_rl_|goodsyntax)).*"


def packet(text, live=0):
    parts = [part.strip() for part in text.split(";")]
    made = [MACHINE.branch(REGISTERS[p[-2:]]) if p.startswith("branch") else instruction(p) for p in parts]
    return MACHINE.packet(tuple(made), live)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("p0 = cmpeq r0 r1; if p0 r2 = load r5 0", "L2_ploadritnew_io"),
        ("p2 = cmpeq r0 r1; branch p2", "J2_jumptnew"),
        ("r0 = add r1 r2; store r5 r0 0", "S2_storerinew_io"),
        ("r0 = load r5 0; p0 = cmpgtu r1 r0; branch p0", "J4_cmpltu_t_jumpnv_t"),
        ("p0 = cmpeq r0 r1; r2 = mux p0 r3 r4", "A2_tfrfnew"),
        ("if p0 r0 = set 1; if !p0 r0 = set 2", "C2_cmoveif"),
        ("r1 = copy r0; r0 = set 2", "A2_tfrsi"),
        ("p0 = cmpeq r0 r1; r2 = set 1; r3 = set 1; r4 = set 1; branch p0", "J2_jumptnew"),
    ],
)
def test_the_forms_that_a_packet_takes(text, last):
    assert packet(text).operations[-1].opcode.name == last


@pytest.mark.parametrize(
    "text",
    [
        "r0 = set 1; r1 = copy r0",
        "r0 = set 1; r0 = set 2",
        "r0 = load r5 0; r1 = load r5 4; r2 = load r5 8",
        "r0 = mpy r3 r3; r1 = mpy r3 r3; r2 = mpy r3 r3",
        "r0 = set 100000; r1 = set 100000; r2 = set 1",
        "r5 = addi r5 4; store r5 r0 0",
        "r0 = set 1; store r5 r0 0; store r6 r1 0",
        "if p0 r0 = set 1; store r5 r0 0",
        "store r5 r1 0; r0 = set 1; p0 = cmpeq r0 r1; branch p0",
        "store r5 r0 0; r1 = load r6 0",
        "p2 = cmpeq r0 r1; r2 = set 1; r3 = set 1; r4 = set 1; branch p2",
    ],
)
def test_what_is_no_packet(text):
    assert packet(text) is None


def test_a_new_value_jump_sets_no_predicate():
    assert packet("r0 = load r5 0; p0 = cmpeq r0 r1; branch p0", live=REGISTERS["p0"]) is None


@pytest.mark.parametrize(
    ("first", "second", "cycles"),
    [
        ("r0 = load r5 0", "r1 = add r0 r0", 0),
        ("r0 = load r5 0", "r1 = load r0 0", 1),
        ("r0 = mpy r1 r1", "r1 = mpy r0 r0", 1),
        ("if p0 r5 = addi r5 4", "r1 = load r5 0", 0),
        ("p0 = cmpeq r0 r1; if p0 r5 = addi r5 4", "r1 = load r5 0", 1),
    ],
)
def test_stalls(first, second, cycles):
    assert stall(advance((), packet(first).write_stages), packet(second).read_stages) == cycles


def random_instruction(chance, names):
    opcode = opcodes()[chance.choice(names)]
    pool = {"r": ("r0", "r1", "r2", "r3", "r9"), "d": ("d0", "d1", "d2"), "p": ("p0", "p1", "p2")}
    registers = [REGISTERS[chance.choice(pool[kind])] for kind in opcode.operands if kind != "i"]
    results, sources = registers[: opcode.results], registers[opcode.results :]
    for position in opcode.tied:
        result = results[opcode.operands.rindex(opcode.operands[position], 0, opcode.results)]
        sources[len(opcode.operands[opcode.results : position].replace("i", ""))] = result
    if len(results) == 2 and results[0] & results[1]:
        return random_instruction(chance, names)
    wide = chance.random() < 0.2 or "always_extended" in opcode.flags
    kinds = enumerate(opcode.operands)
    constants = [1 << 20 if wide and opcode.extendable(at) else 0 for at, kind in kinds if kind == "i"]
    access = Access() if {"load", "store"} & set(opcode.flags) else None
    made = make(opcode.name, tuple(results), tuple(sources), tuple(constants), None, False, access)
    guard = Guard(REGISTERS[chance.choice(pool["p"])], chance.random() < 0.5)
    return (chance.random() < 0.3 and MACHINE.guarded(made, guard, True)) or made


def test_llvm_mc_accepts_every_packet_of_random_instructions_and_far_branches(tmp_path):
    def is_plain(opcode):
        special = "predicated" in opcode.flags or {*opcode.reads, *opcode.writes} - {"USR", "USR_OVF"}
        return opcode.understood and not special and re.fullmatch(COMPILED, opcode.name)

    chance = random.Random(0)
    everything = [opcode.name for opcode in opcodes().values() if is_plain(opcode)]
    blocks = [Block(1.0) for _ in range(900)]
    for block, following in pairwise(blocks):
        for _ in range(chance.randrange(8)):
            block.append(random_instruction(chance, chance.choice((everything, list(OPCODES.values())))))
        test = random_instruction(chance, list(fusion.TESTS))
        for made in [test] * (chance.random() < 0.8) + [MACHINE.branch(test.target)]:
            block.append(made)
        odds = chance.choice((0.01, 0.6))
        block.link(chance.choice(blocks), odds)
        block.link(following, 1 - odds)
    blocks[-1].append(RETURN)
    start = Block(1.0)
    start.link(blocks[0])
    strips = placement.place(MACHINE, Function("f", [start]))
    (tmp_path / "f.c").write_text("void f(void) {}")
    flags = hexagon.Flags.parse("-nostdlib")
    program = Program(hexagon.compile_sources([tmp_path / "f.c"], flags, tmp_path), flags)
    assembly = program.assembly(
        {0: Scheduled(write_function(program.unscheduled.functions[0], strips, {}), 0)}
    )
    assert len(hexagon.assemble(assembly)) > 10_000
    assert assembly.count(b".new") > 500
    assert any(not strip.block.nodes for strip in strips), "no branch needed a trampoline"


def test_the_description_is_what_the_script_generates():
    if not (toolchain.find().prefix / "lib/libLLVMHexagonCodeGen.a").exists():
        lacking("llvm-22-dev is not installed")
    script = Path(__file__).parents[4] / "scripts/describe_hexagon.py"
    stored = resources.files("hotpave.schedule.targets.hexagon").joinpath("v67.jsonl").read_bytes()
    assert subprocess.check_output([sys.executable, script]) == stored
