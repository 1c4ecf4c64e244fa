"""The examples from Melnik and others, "Improving Selective Scheduler Approach With Predication and
Explicit Data Dependence Support", with Hexagon's registers for their variables."""

from hotpave.schedule import motion
from hotpave.schedule.available import AvSets
from hotpave.schedule.dependences import Dependence
from hotpave.schedule.fences import schedule_pass
from hotpave.schedule.model import Transformation
from hotpave.schedule.profit import renaming_pays, speculation_pays
from hotpave.schedule.strategy import Strategy
from hotpave.schedule.targets.hexagon.description import NAMES, REGISTERS
from support.vliw import MACHINE, instruction, region_of, spell, spelled

# x, y, z, u and w are r3, r4, r1, r0 and r5.
LINEAR = """
    top:   r3 = copy r4; branch p0 left right
    left:  r4 = mpy r5 r5; goto join
    right: r4 = copy r1; goto join
    join:  r0 = addi r4 1; r1 = addi r3 1; goto out
    out:   return
"""
WITHOUT_PREDICATION = Strategy(frozenset(Transformation) - {Transformation.PREDICATION})


def av_set(region, block, index=0, strategy=WITHOUT_PREDICATION):
    found = AvSets(region, strategy, pipelining=False).at_fence(block, 0, index)
    return {spell(form): expression for form, expression in found.items()}


def right_hand_sides(expressions):
    return {text.partition(" = ")[2] for text in expressions}


def move(region, block, index, expression, register=None):
    register = register and REGISTERS[register]
    paths = motion.trace(block, expression)
    form = motion.renamed(MACHINE, expression.instruction, register)
    return motion.move(region, paths, block, index, form, register)


def edges(region, node):
    return {(spell(e.target.instruction), e.kind, NAMES[e.location]) for e in region.graph.edges(node)}


def linear():
    region, (top, *_) = region_of(LINEAR)
    left, right = top.successors
    return region, top, left, right, left.successors[0]


def test_linear_code_step_one_computes_the_av_sets():
    region, top, left, right, join = linear()
    assert right_hand_sides(av_set(region, join)) == {"addi r4 1", "addi r3 1"}
    assert right_hand_sides(av_set(region, right)) == {"copy r1", "addi r1 1", "addi r3 1"}
    # The slides list y + 1 here too, but y = w * w computes its operand.
    assert right_hand_sides(av_set(region, left)) == {"mpy r5 r5", "addi r3 1"}
    assert right_hand_sides(av_set(region, top, 1)) == {"mpy r5 r5", "copy r1", "addi r1 1", "addi r3 1"}
    assert right_hand_sides(av_set(region, top)) == {"copy r4", "mpy r5 r5", "addi r1 1", "addi r4 1"}


def test_linear_code_step_two_finds_that_z_is_not_available():
    region, top, *_ = linear()
    expression = av_set(region, top, 1)["r1 = addi r3 1"]
    assert expression.needs_renaming
    assert expression.usefulness == 1.0


def test_linear_code_step_three_moves_along_both_paths_and_leaves_no_bookkeeping():
    region, top, left, right, join = linear()
    move(region, top, 0, av_set(region, top)["r1 = addi r4 1"], "r7")
    assert spelled(top) == ["r7 = addi r4 1", "r3 = copy r4", "branch p0"]
    assert (spelled(left), spelled(right)) == (["r4 = mpy r5 r5"], ["r4 = copy r1"])
    assert spelled(join) == ["r0 = addi r4 1", "r1 = copy r7"]


def test_a_move_along_one_path_leaves_bookkeeping_on_the_other_in_the_form_it_has_there():
    region, top, left, _, join = linear()
    move(region, top, 1, av_set(region, top, 1)["r0 = addi r1 1"])
    assert spelled(top) == ["r3 = copy r4", "r0 = addi r1 1", "branch p0"]
    assert spelled(left) == ["r4 = mpy r5 r5", "r0 = addi r4 1"]
    assert spelled(join) == ["r1 = addi r3 1"]


def test_pipelining_moves_the_next_load_over_the_back_edge_and_into_the_prologue():
    text = """
        loop: r3 r5 = loadinc r5 4; r4 = mpy r3 r3; r0 = add r0 r4; p0 = cmpeq r5 r1; branch p0 out loop 0.01
        out:  return
    """
    region, (loop,) = region_of(text, header="loop")
    schedule_pass(region, Strategy(), pipelining=True)
    (first,), (later,) = (
        [n.instruction for n in b.nodes if n.instruction.loads] for b in (region.preheader, loop)
    )
    assert first.guard is None
    assert later.guard.sense is False


def test_a_predicated_form_enters_the_av_set_at_its_branch_and_stops_at_another():
    region, (top, *_) = region_of("""
        top:   branch p1 test out
        test:  branch p0 guard out
        guard: r0 = load r5 0; goto out
        out:   return
    """)
    assert set(av_set(region, top.successors[0], strategy=Strategy())) == {"if p0 r0 = load r5 0"}
    assert not av_set(region, top, strategy=Strategy())


def test_the_original_stays_under_the_inverted_predicate():
    region, (top, side, join) = region_of("""
        top:  branch p0 side join
        side: r5 = addi r5 4; goto join
        join: r0 = load r5 0; goto out
        out:  return
    """)
    move(region, top, 0, av_set(region, top, strategy=Strategy())["if p0 r0 = load r5 4"])
    assert spelled(top) == ["if p0 r0 = load r5 4", "branch p0"]
    assert top.successors == [side, join]
    assert spelled(join) == ["if !p0 r0 = load r5 0"]


def test_predication_combines_with_substitution_and_renaming():
    region, (top, side) = region_of("""
        top:  r4 = copy r5; r1 = addi r0 1; branch p0 side out
        side: r0 = load r4 0; goto out
        out:  return
    """)
    move(region, top, 0, av_set(region, top, strategy=Strategy())["if p0 r0 = load r5 0"], "r7")
    assert spelled(top)[0] == "if p0 r7 = load r5 0"
    assert spelled(side) == ["r0 = copy r7"]


def test_the_graph_after_forward_substitution():
    region, (block,) = region_of("b: r2 = set 9; r1 = copy r2; r0 = mpy r1 r4; goto out\nout: return")
    definition, copy, _ = block.nodes
    assert ("r0 = mpy r1 r4", Dependence.TRUE, "r1") in edges(region, copy)
    move(region, block, 1, av_set(region, block, 1)["r0 = mpy r2 r4"])
    assert not edges(region, copy)
    assert ("r0 = mpy r2 r4", Dependence.TRUE, "r2") in edges(region, definition)


def test_the_graph_after_renaming():
    region, (block,) = region_of("b: r0 = addi r4 1; r1 = addi r2 3; r2 = load r3 0; goto out\nout: return")
    reads_r4, reads_r2, _ = block.nodes
    assert edges(region, reads_r2) == {("r2 = load r3 0", Dependence.ANTI, "r2")}
    load = move(region, block, 1, av_set(region, block, 1)["r2 = load r3 0"], "r4")
    assert edges(region, reads_r2) == {("r2 = copy r4", Dependence.ANTI, "r2")}
    assert edges(region, load) == {("r2 = copy r4", Dependence.TRUE, "r4")}
    assert edges(region, reads_r4) == {("r4 = load r3 0", Dependence.ANTI, "r4")}


def test_a_renaming_is_refused_if_no_consumer_can_start_earlier():
    def pays(consumer):
        region, (block,) = region_of(f"b: r1 = addi r2 3; r2 = addi r3 1; {consumer}; goto out\nout: return")
        return renaming_pays(region, av_set(region, block)["r2 = addi r3 1"], Strategy())

    assert pays("r0 = xor r2 r4")
    assert not pays("r0 = xor r1 r4")
    assert not pays("r2 = mac r2 r4 r4")


def test_speculation_from_an_unlikely_path_is_refused_unless_it_starts_a_long_chain():
    def pays(chain):
        text = f"top: branch p0 side out 0.05\nside: r4 = addi r3 1; {chain}goto out\nout: return"
        region, (top, _) = region_of(text)
        return speculation_pays(top, av_set(region, top)["r4 = addi r3 1"], Strategy())

    assert not pays("")
    assert pays("r4 = mpy r4 r4; " * 3)


def test_the_copy_of_a_renaming_is_propagated_away():
    region, (block,) = region_of("b: r1 = addi r3 3; r3 = load r5 0; r0 = xor r3 r1; goto out\nout: return")
    expression = av_set(region, block)["r3 = load r5 0"]
    paths = motion.trace(block, expression)
    motion.move(region, paths, block, 0, instruction("r7 = load r5 0"), REGISTERS["r7"])
    motion.drop_copies(region, paths)
    assert spelled(block) == ["r7 = load r5 0", "r1 = addi r3 3", "r0 = xor r7 r1"]
