"""The decisions: which edges fall through, what is cloned, and in which order functions come."""

import random
from collections import Counter
from itertools import pairwise, permutations
from types import SimpleNamespace

import pytest

from benchmarks.callgrind import count_branches
from hotpave.layout import ext_tsp
from hotpave.layout.cache_model import CacheModel
from hotpave.layout.chains import Chains
from hotpave.layout.cloning import Prices, clone_paths
from hotpave.layout.flow import Flow, node_named, original
from hotpave.layout.listing import Block
from hotpave.layout.paths import LONGEST_PATH, PathProfile
from hotpave.layout.plan import plan
from hotpave.layout.targets import X86_64
from support import joins
from support.machines import Specimen, on_each_machine, symbols
from support.tools import need, x86_only

DIAMOND = {0: (1, 2), 1: (3,), 2: (3,), 3: ()}


def profile_of(successors, walks, symbol="f", size=20, code=""):
    """Of a made-up function that took these walks from its entry."""
    blocks = {n: Block(n, 0, 0, 0, 0, "", code, (), 0, False, False, False, False) for n in successors}
    function = SimpleNamespace(
        symbol=symbol, blocks=blocks, placed=list(blocks.values()), successors=successors, entry=0,
        target=X86_64, fingerprint="",
    )  # fmt: skip
    profile = PathProfile(function, dict.fromkeys(successors, size))
    for walk, count in walks.items():
        for end in range(1, len(walk) + 1):
            profile.paths[walk[max(end - LONGEST_PATH, 0) : end]] += count
    return profile


def random_profile(seed, blocks):
    chance = random.Random(seed)
    successors = {n: tuple(dict.fromkeys([chance.randrange(1, blocks), n + 1])) for n in range(blocks - 1)}
    successors[blocks - 1] = ()
    walks = Counter()
    for _ in range(12):
        walk = [0]
        while successors[walk[-1]]:
            walk.append(chance.choice(successors[walk[-1]]) if len(walk) < 40 else walk[-1] + 1)
        walks[tuple(walk)] += chance.randrange(1, 1000)
    return profile_of(successors, walks), walks


def fallen(flow, order):
    return sum(flow.outgoing[one].get(other, 0) for one, other in pairwise(order))


def test_the_score_has_the_published_parameters():
    flow = Flow(profile_of(DIAMOND, {(0, 1, 3): 100, (0, 2, 3): 10}, size=60))
    expected = 100 * 1.0 + 100 * 1.05 + 10 * 0.1 * (1 - 120 / 1024) + 10 * 0.1 * (1 - 120 / 640)
    assert ext_tsp.score(flow, [0, 1, 3, 2]) == pytest.approx(expected)


def test_orders_are_close_to_the_best_of_all():
    found = best = 0
    for seed in range(25):
        flow = Flow(random_profile(seed, 7)[0])
        order = ext_tsp.arrange(flow, Chains(flow).chains(flow.counts))
        assert order[0] == 0 and sorted(order) == list(range(7))
        found += fallen(flow, order)
        best += max(fallen(flow, (0, *rest)) for rest in permutations(range(1, 7)))
    assert found >= 0.99 * best


@pytest.mark.parametrize("seed", range(12))
def test_cloning_keeps_the_flow_and_takes_fewer_branches_on_the_real_walks(seed):
    profile, walks = random_profile(seed, 14)
    plans = plan([profile], text_bytes=100_000)

    def taken(layout):
        flow, order = Flow(profile), [node_named(name) for name in layout.order.split()]
        for path in layout.paths:
            assert not flow.obstacle(path)
            flow.clone(path)
        for block, count in profile.counts.items():
            assert sum(n for node, n in flow.counts.items() if original(node) == block) == pytest.approx(
                count
            )
        following, total = dict(pairwise(order)), 0
        for walk, count in walks.items():
            node = 0
            for block in walk[1:]:
                (step,) = (to for to in flow.outgoing[node] if original(to) == block)
                total, node = total + count * (following.get(node) != step), step
        return total

    alone, cloned = (plans[stage].layout.functions["f"] for stage in ("layout", "cloning"))
    assert taken(alone) == plans["layout"].taken
    assert taken(cloned) < taken(alone)
    assert taken(cloned) == pytest.approx(plans["cloning"].taken, rel=0.15)


def test_a_clone_takes_the_weights_of_its_own_paths_and_can_be_taken_back():
    successors = {**DIAMOND, 3: (4, 5), 4: (), 5: ()}
    flow = Flow(profile_of(successors, {(0, 1, 3, 4): 70, (0, 2, 3, 5): 25, (0, 2, 3, 4): 5}))
    before = ({**flow.outgoing}, {**flow.counts})
    undo = flow.clone((2, 3))
    assert (flow.outgoing[3], flow.outgoing[node_named("3.1")]) == ({4: 70, 5: 0}, {4: 5, 5: 25})
    flow.revert(undo)
    assert (flow.outgoing, flow.counts, flow.paths) == (*before, [])


def cloned_paths(switches=1, lines=100, budget=1000):
    profile = profile_of(DIAMOND, {(0, 1, 3): 50_000, (0, 2, 3): 49_999}, size=128)
    profile.switches.update({(1, 3): switches, (2, 3): switches})
    others = Flow(profile_of({0: ()}, {(0,): 1_000_000}, size=64 * lines))
    flow = Flow(profile)
    clone_paths({flow: Chains(flow)}, Prices(100_000, CacheModel([(others, [0])])), budget)
    return flow.paths


def test_a_crowded_cache_allows_a_clone_only_where_the_paths_run_in_phases():
    assert cloned_paths(switches=1, lines=2000)
    assert not cloned_paths(switches=49_999, lines=2000)
    assert cloned_paths(switches=49_999, lines=100)


def test_clones_stay_within_the_budget():
    assert cloned_paths(budget=140)
    assert not cloned_paths(budget=120)


def test_a_function_follows_its_most_frequent_caller():
    def function(symbol, calls, code=""):
        return profile_of({0: ()}, {(0,): calls}, symbol, code=code)

    profiles = [function("leaf", 1010), function("seldom", 10, "callq leaf"), function("apart", 1002)]
    profiles.append(function("often", 1000, "callq leaf@PLT"))
    assert plan(profiles, 0)["layout"].layout.order == ("often", "leaf", "apart", "seldom")


@on_each_machine
def test_both_edges_into_a_hot_join_fall_through(tmp_path, machine):
    specimen = Specimen(tmp_path, joins.SOURCE, machine)
    layout = specimen.plans(10_000, 5_000)["cloning"].layout
    binary, made = specimen.laid_out(layout.functions)
    join, chosen = specimen.code.functions["join"], made.layouts["join"]
    ((tail, head),) = chosen.paths
    (other,) = (block for block, heads in join.successors.items() if head in heads and block != tail)
    assert {(str(tail), f"{head}.1"), (str(other), str(head))} <= set(pairwise(chosen.order.split()))
    assert "guarded.cold" in symbols(binary)
    for arguments in ((777, 3), (5, 1, 123456789)):
        assert specimen.run(binary, *arguments) == specimen.run(specimen.plain, *arguments)


@x86_only
def test_callgrind_sees_the_branches_that_were_predicted(tmp_path):
    need("valgrind")
    specimen = Specimen(tmp_path, joins.SOURCE)
    plans, counted = specimen.plans(10_000, 5_000), {}
    for stage in ("layout", "cloning"):
        binary, _ = specimen.laid_out(plans[stage].layout.functions)
        counted[stage] = count_branches("{bin} 10000 5000", binary).taken
        assert counted[stage] == pytest.approx(plans[stage].taken, abs=20)  # The C library's start-up code.
    assert counted["layout"] - counted["cloning"] >= 5_000
