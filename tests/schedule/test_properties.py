"""Random functions, scheduled and then run by an interpreter that knows packets."""

from collections import Counter

import pytest

from hotpave.schedule import data_speculation, fences, motion
from hotpave.schedule.available import AvSets
from hotpave.schedule.dependences import MEMORY, Dependence, Edge, locations
from hotpave.schedule.machine import share_memory
from hotpave.schedule.model import Transformation
from hotpave.schedule.scheduler import Options, schedule_function
from support.vliw import MACHINE, parse, random_function, run_in_packets, run_in_sequence


def schedule(function, trials, allowed=frozenset(Transformation)):
    executed = sum(block.count * len(block.nodes) for block in function.blocks())
    return schedule_function(MACHINE, function, Options(allowed, trials / executed))


def assert_same_behaviour(seed, trials, allowed=frozenset(Transformation)):
    function, _ = parse(random_function(seed))
    expected = [run_in_sequence(function, state) for state in range(6)]
    strips = schedule(function, trials, allowed)
    for state, before in enumerate(expected):
        after = run_in_packets(function, strips, state)
        assert after.outcome() == before.outcome(), f"function {seed}, state {state}"
        for address in after.touched - before.touched:
            assert min(before.touched) < address < max(before.touched), f"function {seed} may fault"


@pytest.fixture
def moves(monkeypatch):
    """Counts the kinds of code motion."""
    seen, move, rewrite = Counter(), motion.move, data_speculation._rewrite

    def watched_move(region, paths, fence, index, form, register):
        original, size = paths.originals[0].instruction, region.size()
        branches = any(block.branch and (block, 1 - edge) not in paths.edges for block, edge in paths.edges)
        seen["renaming"] += register is not None
        seen["predication"] += form.guard is not None and original.guard is None
        seen["speculation"] += branches and not form.guard
        seen["pipelining"] += any(each.next_iteration for each in paths.forms.values())
        seen["substitution"] += form.sources != original.sources
        seen["unification"] += any((block, 1 - edge) in paths.edges for block, edge in paths.edges)
        node = move(region, paths, fence, index, form, register)
        seen["bookkeeping"] += region.size() > size + (register is not None)
        return node

    def watched_rewrite(*arguments):
        done = rewrite(*arguments)
        seen["data-speculation"] += done
        return done

    monkeypatch.setattr(motion, "move", watched_move)
    monkeypatch.setattr(data_speculation, "_rewrite", watched_rewrite)
    return seen


def test_packets_do_what_the_sequence_did(moves):
    for seed in range(50):
        assert_same_behaviour(seed, trials=600)
    assert len(moves) == 8
    assert min(moves.values()) >= 10, moves


@pytest.mark.parametrize("off", ["renaming", "predication", "speculation", "pipelining", "data-speculation"])
def test_a_transformation_that_is_switched_off_is_not_used(moves, off):
    for seed in range(100, 105):
        assert_same_behaviour(seed, trials=400, allowed=frozenset(Transformation) - {off})
    assert moves[off] == 0
    assert moves.total() > 100


def edges_from_scratch(region, node):
    """Walks the instructions themselves, with none of the graph's tables."""
    source, found = node.instruction, set()
    for location in locations(source):
        defines = source.defs & location
        waiting, seen = [(node.block, node.block.nodes.index(node) + 1, False)], set()
        while waiting:
            block, start, carried = waiting.pop()
            for other in block.nodes[start:]:
                if location == MEMORY and share_memory(source, other.instruction, False):
                    found.add(Edge(other, Dependence.MEMORY, location, carried))
                if defines and other.instruction.uses & location:
                    found.add(Edge(other, Dependence.TRUE, location, carried))
                if other.instruction.defs & location:
                    found.add(
                        Edge(other, Dependence.OUTPUT if defines else Dependence.ANTI, location, carried)
                    )
                    break
            else:
                for successor in block.successors if defines else ():
                    laps = carried + region.is_back_edge(block, successor)
                    if laps < 2 and (successor, laps) not in seen:
                        seen.add((successor, laps))
                        waiting.append((successor, 0, bool(laps)))
    return found


def after_every_step(monkeypatch, check):
    choose, steps = fences.Fence._choose, []

    def checked_choose(fence):
        check(fence)
        steps.append(fence)
        return choose(fence)

    monkeypatch.setattr(fences.Fence, "_choose", checked_choose)
    return steps


def test_the_updated_graph_equals_one_built_from_scratch_after_every_step(monkeypatch):
    def check(fence):
        for node in (node for block in fence.region.order() for node in block.nodes):
            assert set(fence.region.graph.edges(node)) == edges_from_scratch(fence.region, node)

    steps = after_every_step(monkeypatch, check)
    for seed in range(12):
        schedule(parse(random_function(seed))[0], trials=400)
    assert len(steps) > 1000


def test_the_kept_av_sets_allow_nothing_that_fresh_ones_forbid(monkeypatch):
    def at_fence(sets, fence):
        found = sets.at_fence(fence.block, fence.start, fence.start + len(fence.group))
        return {form: (each.blocked, each.original) for form, each in found.items()}

    def check(fence):
        kept = at_fence(fence.sets, fence)
        fresh = AvSets(fence.region, fence.strategy, fence.sets.pipelining)
        fresh.scheduled, fresh.pipelined = fence.sets.scheduled, fence.sets.pipelined
        fresh._fence, fresh._near = fence.block, set(fence.region.order())
        everything = at_fence(fresh, fence)
        for form, (blocked, original) in kept.items():
            assert form in everything
            assert everything[form][1] is not original or everything[form][0] & ~blocked == 0

    monkeypatch.setattr("hotpave.schedule.available.KEPT", 1000)
    monkeypatch.setattr("hotpave.schedule.available.HORIZON", 1000)
    monkeypatch.setattr("hotpave.schedule.available.LEAST_ODDS", 0)
    steps = after_every_step(monkeypatch, check)
    for seed in range(12):
        schedule(parse(random_function(seed))[0], trials=300)
    assert len(steps) > 1000


def test_work_grows_linearly_with_the_number_of_regions(monkeypatch):
    def steps_for(loops):
        lines = [
            f"b{n}: r3 r5 = loadinc r5 4; r0 = mac r0 r3 r3; p0 = cmpeq r5 r1; branch p0 b{n + 1} b{n} 0.1"
            for n in range(loops)
        ]
        before = len(steps)
        schedule_function(MACHINE, parse("\n".join([*lines, f"b{loops}: return"]))[0], Options())
        return sum(fence.region.size() for fence in steps[before:])

    steps = after_every_step(monkeypatch, lambda fence: None)
    assert steps_for(80) <= 8.5 * steps_for(10)


def test_the_same_function_gets_the_same_schedule():
    def packets(seed):
        strips = schedule(parse(random_function(seed))[0], trials=500)
        return [group.packet.operations for strip in strips for group in strip.groups]

    assert all(packets(seed) == packets(seed) for seed in range(5))
