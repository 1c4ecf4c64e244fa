"""From a program's path profiles to its layouts, without and with cloning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from hotpave.layout import ext_tsp
from hotpave.layout.cache_model import LINE_BYTES, CacheModel
from hotpave.layout.call_order import order_functions
from hotpave.layout.chains import Chains
from hotpave.layout.cloning import Prices, clone_paths
from hotpave.layout.flow import Flow, addresses, name_of, original
from hotpave.layout.legality import bound_to_hot_part, keeps_frames_described
from hotpave.layout.paths import PathProfile
from hotpave.model.layout import FunctionLayout, Layout, Stage

_GROWTH = 0.01
_LEAST_BUDGET = 256
"""The clones may take that part of the text, or this many bytes of a tiny program."""
_LEAST_WORK = 2e-5
"""A function with a smaller part of all runs of blocks keeps LLVM's order."""
_LEAST_COLD_BYTES = 128
"""Less is not worth the longer branches, and the unwinding tables of one more function."""
_ALIGNED_SHARE, _LOOP_SHARE = 1e-4, 5e-3
"""The parts of all taken branches that must go to a block for it to be aligned, and to be fitted to lines."""
_JUMPS_FOR_PADDING = 6
"""Padding is run by whatever falls into a block, so jumps to it must be this many times as frequent."""


@dataclass(frozen=True)
class Placed:
    """A function with the blocks of its hot part in order."""

    flow: Flow
    order: Sequence[int]
    is_ours: bool

    def branches(self) -> tuple[float, float]:
        """How many are taken, and how many are not."""
        flow = self.flow
        taken, not_taken = sum(weight for _, _, weight in flow.indirect_edges()), 0.0
        for node, following in zip_longest(self.order, self.order[1:]):
            edges = flow.outgoing[node]
            taken += sum(weight for target, weight in edges.items() if target != following)
            if len(edges) > 1:
                not_taken += edges[following] if following in edges else list(edges.values())[-1]
        return taken, not_taken


@dataclass(frozen=True)
class Plan:
    layout: Layout | None
    taken: float
    not_taken: float
    cache_misses: float


def plan(profiles: Sequence[PathProfile], text_bytes: int) -> dict[Stage, Plan]:
    """The profiles come in the order of their functions in the binary."""
    before = {p.function.symbol: Placed(Flow(p), list(p.function.blocks), is_ours=False) for p in profiles}
    before_in_order = list(before.values())
    before = {symbol: before[symbol] for symbol in order_functions(profiles)}
    least = _LEAST_WORK * sum(profile.counts.total() for profile in profiles)
    flows = [Flow(p) for p in profiles if p.counts.total() >= least and len(p.function.placed) > 1]
    chains = {flow: Chains(flow) for flow in flows}

    alone = dict(before)
    for flow in flows:
        _adopt(alone, Flow(flow.profile), chains[flow])
    taken = sum(each.branches()[0] for each in alone.values())
    prices = Prices(taken, _cache(list(alone.values())))
    clone_paths(chains, prices, max(int(_GROWTH * text_bytes), _LEAST_BUDGET))
    cloned = dict(alone)
    for flow in (flow for flow in flows if flow.paths):
        _adopt(cloned, flow, chains[flow])
    return {
        "llvm": _plan(None, before_in_order),
        "layout": _plan(_layout(alone, taken), list(alone.values())),
        "cloning": _plan(_layout(cloned, taken), list(cloned.values())),
    }


def _adopt(functions: dict[str, Placed], flow: Flow, chains: Chains) -> None:
    """Takes the order that the chains give, unless the function already has one that scores higher."""
    hot = [node for node, count in flow.counts.items() if count or node == flow.function.entry]
    order = _with_cold_blocks(flow, ext_tsp.arrange(flow, chains.chains(hot)))
    present = functions[flow.function.symbol]
    scores_higher = ext_tsp.score(flow, order) >= ext_tsp.score(present.flow, present.order)
    if scores_higher and keeps_frames_described(flow.function, [original(node) for node in order]):
        functions[flow.function.symbol] = Placed(flow, order, is_ours=True)


def _with_cold_blocks(flow: Flow, hot: list[int]) -> list[int]:
    """Adds the blocks that never ran but are not split off, in LLVM's order. All clones are listed."""
    placed = set(hot)
    cold = [node for node in flow.counts if node not in placed]
    bound = bound_to_hot_part(flow.function, placed)
    staying = [node for node in cold if node in bound or node != original(node)]
    leaving_bytes = sum(map(flow.size, cold)) - sum(map(flow.size, staying))
    return hot + (staying if leaving_bytes >= _LEAST_COLD_BYTES else cold)


def _layout(functions: Mapping[str, Placed], taken: float) -> Layout:
    layouts = {symbol: _function_layout(each, taken) for symbol, each in functions.items() if each.is_ours}
    return Layout(functions=layouts, order=tuple(functions))


def _function_layout(placed: Placed, taken: float) -> FunctionLayout:
    flow, order = placed.flow, placed.order
    at = addresses(flow, order)
    aligned, loops = [], {}
    for previous, node in pairwise(order):
        fallen = flow.outgoing[previous].get(node, 0)
        jumped = flow.counts[node] - fallen
        if jumped <= max(_ALIGNED_SHARE * taken, _JUMPS_FOR_PADDING * fallen):
            continue
        latches = {by: weight for by, weight in flow.incoming[node].items() if at.get(by, -1) >= at[node]}
        latch = max(latches, key=latches.__getitem__, default=node)
        # A loop spans the fewest lines if what it has beyond whole lines fits in the line where it starts.
        beyond = (at[latch] + flow.size(latch) - at[node] - 1) % LINE_BYTES
        if latches.get(latch, 0) >= _LOOP_SHARE * taken and beyond:
            loops[name_of(node)] = beyond
        else:
            aligned.append(name_of(node))
    return FunctionLayout(
        fingerprint=flow.function.fingerprint,
        paths=tuple(flow.paths),
        order=" ".join(map(name_of, order)),
        aligned=tuple(aligned),
        loops=loops,
    )


def _cache(functions: Sequence[Placed]) -> CacheModel:
    return CacheModel((each.flow, each.order) for each in functions)


def _plan(layout: Layout | None, functions: Sequence[Placed]) -> Plan:
    branches = [each.branches() for each in functions]
    taken, not_taken = (sum(each[side] for each in branches) for side in (0, 1))
    return Plan(layout, taken, not_taken, _cache(functions).misses)
