"""What must not move."""

from dataclasses import replace

import pytest

from hotpave.schedule import data_speculation
from hotpave.schedule.available import AvSets
from hotpave.schedule.memory import Access, TypeTag, may_overlap
from hotpave.schedule.scheduler import Options, schedule_function
from hotpave.schedule.strategy import Strategy
from hotpave.schedule.targets.hexagon.instructions import barrier, make
from support.vliw import MACHINE, State, parse, region_of, run_in_packets, spell, spelled


def available(region, block):
    return {spell(form) for form in AvSets(region, Strategy(), pipelining=False).at_fence(block, 0, 0)}


def below_branch(above, below):
    text = f"top: {above}; branch p0 side out\nside: {below}; goto out\nout: return"
    region, (top, _) = region_of(text)
    return region, top


def test_a_load_or_store_passes_a_branch_only_under_its_predicate():
    found = available(*below_branch("r0 = set 1", "r4 = load r5 0; store r5 r3 4"))
    assert found == {"r0 = set 1", "if p0 r4 = load r5 0", "if p0 store r5 r3 4"}


@pytest.mark.parametrize(
    ("above", "load", "safe"),
    [
        ("r0 = load r5 0; r1 = load r5 16", "r4 = load r5 8", True),
        ("r0 = load r5 8; r5 = addi r5 4", "r4 = load r5 4", True),
        ("r0 = load r5 0; r1 = load r5 16", "r4 = load r5 20", False),
        ("r0 = load r5 0; r1 = load r5 16", "r4 = load r5 6", False),
        ("r0 = load r5 -2400; r1 = load r5 2400", "r4 = load r5 8", False),
        ("r0 = load r5 0; if p1 r1 = load r5 16", "r4 = load r5 8", False),
        ("r0 = load r5 0; r1 = load r5 16", "r4 = volatile load r5 8", False),
    ],
)
def test_a_load_is_speculated_only_between_nearby_accesses_that_certainly_ran(above, load, safe):
    found = available(*below_branch(above, load))
    assert any(text.startswith("r4 = load") for text in found) == safe


def test_a_field_vouches_for_those_before_it_unless_it_was_speculated_itself():
    region, top = below_branch("r0 = load r5 4", "r4 = load r5 0")
    load = top.nodes[0].instruction
    field = make(load.opcode, load.results, load.sources, load.constants, None, False, Access(lead=4))
    region.replace(top.nodes[0], field)
    assert "r4 = load r5 0" in available(region, top)
    region.replace(top.nodes[0], MACHINE.speculative(field))
    assert "r4 = load r5 0" not in available(region, top)


@pytest.mark.parametrize(
    ("first", "second", "moves"),
    [
        ("store r5 r0 0", "r4 = load r6 0", False),
        ("store r5 r0 0", "r4 = load r5 0", False),
        ("store r5 r0 0", "r4 = load r5 4", True),
        ("r0 = load r5 0", "r4 = load r6 0", True),
        ("r0 = volatile load r5 0", "r4 = load r6 0", False),
        ("call", "r16 = load r6 0", False),
        ("call", "r16 = addi r17 1", True),
    ],
)
def test_memory_keeps_its_order(first, second, moves):
    region, (block,) = region_of(f"b: {first}; {second}; goto out\nout: return")
    assert (second in available(region, block)) == moves


def test_nothing_passes_an_unknown_instruction():
    region, (block,) = region_of("b: r0 = set 1; r1 = set 2; goto out\nout: return")
    region.insert(block, 1, barrier("V6_something"))
    assert available(region, block) == {"r0 = set 1"}


def test_types_tell_accesses_apart_as_in_c():
    char = (("char", 0), ("root", 0))
    integer, short = (TypeTag(((name, 0), *char), name) for name in ("int", "short"))
    first, second = (TypeTag((("pair", offset), *integer.path), "int") for offset in (0, 4))

    def overlap(one, other):
        return may_overlap(Access(tag=one), Access(tag=other))

    assert not overlap(integer, short) and not overlap(first, second)
    assert overlap(first, integer) and overlap(short, TypeTag(char, "char")) and overlap(short, None)
    assert may_overlap(Access(tag=integer, ordered=True), Access(tag=short))
    assert may_overlap(Access(tag=integer), Access(tag=short), retypes=True)


CHECKED = """
    b: r3 = mpy r3 r3; r3 = mpy r3 r3; r3 = mpy r3 r3; r3 = mpy r3 r3; store r5 r3 4; goto c
    c: r0 = load r6 0; r0 = mpy r0 r0; r0 = mpy r0 r0; r0 = mpy r0 r0; r0 = mpy r0 r4; goto out
    out: return
"""


def test_data_speculation_checks_the_addresses_and_reloads():
    region, (block,) = region_of(CHECKED.replace("goto c\n    c:", ""))
    data_speculation.speculate_loads(region)
    assert spelled(block)[4:] == [
        "r7 = addi r6 -4",
        "p0 = cmpeq r7 r5",
        "r0 = load r6 0",
        "store r5 r3 4",
        "branch p0",
    ]
    assert spelled(block.successors[0]) == ["r0 = load r6 0"]


def test_data_speculation_is_kept_where_it_pays_and_is_right_when_the_bet_is_lost():
    def scheduled(options):
        function, _ = parse(CHECKED)
        return function, schedule_function(MACHINE, function, options)

    options = Options(effort=100)
    checked, plain = (
        scheduled(options),
        scheduled(replace(options, allowed=options.allowed - {"data-speculation"})),
    )
    assert sum(len(strip.groups) for strip in plain[1]) > len(checked[1][0].groups) + 3
    assert any(strip.block.branch for strip in checked[1])
    lost = [seed for seed in range(30) if State(seed).registers[1 << 5] + 4 == State(seed).registers[1 << 6]]
    assert lost
    for seed in range(30):
        assert run_in_packets(*checked, seed).outcome() == run_in_packets(*plain, seed).outcome()
