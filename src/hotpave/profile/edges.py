"""Block and edge counts."""

from collections.abc import Sequence

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Builder, Function, Value
from hotpave.model.profile import EdgeCounts, FunctionProfile
from hotpave.profile.probe import Counters, Probe, Reader
from hotpave.rewrite.edges import edges_into


def instrument(function: Function, profile: FunctionProfile, counters: Counters) -> Reader:
    """A block counts the edge that it was entered by, which a phi tells it. So no edge has to be split."""
    cfg, word = ControlFlow(function), function.context.i64
    calls = counters.allocate(1)
    counters.add(Builder(function.entry.start), calls)
    indices = {edge: counters.allocate(1) for edge in cfg.edges}
    for block in cfg.blocks[1:]:
        builder = Builder(block.start)
        incoming = [
            (word.constant(indices.get((source, block), calls)), source) for source in edges_into(block)
        ]
        index: Value = (
            builder.phi(word, incoming)
            if len(cfg.predecessors[block]) > 1
            else word.constant(indices[cfg.predecessors[block][0], block])
        )
        counters.add(builder, index)
    names = [block.name for block in function.blocks]
    named = [(source.name, target.name, index) for (source, target), index in indices.items()]

    def read(words: Sequence[int]) -> dict[str, object]:
        blocks = dict.fromkeys(names, 0) | {names[0]: words[calls]}
        edges: EdgeCounts = {}
        for source, target, index in named:
            if count := words[index]:
                blocks[target] += count
                edges.setdefault(source, {})[target] = count
        return {"calls": words[calls], "blocks": blocks, "edges": edges}

    return read


def set_weights(function: Function, calls: int, edges: EdgeCounts) -> None:
    """Puts the counts into the IR. Branches that never ran keep the weights that they have."""
    function.set_entry_count(calls)
    for block in function.blocks:
        terminator, counts = block.terminator, edges.get(block.name)
        successors = terminator.successors
        if not counts or len(successors) < 2 or terminator.opcode == "callbr":
            continue
        # Several cases may share a target; they divide its count as they did before.
        before = terminator.weights or []
        shares = (
            [weight + 1 for weight in before] if len(before) == len(successors) else [1] * len(successors)
        )
        totals = dict.fromkeys(successors, 0)
        for successor, share in zip(successors, shares, strict=True):
            totals[successor] += share
        terminator.set_weights(
            [
                counts.get(to.name, 0) * share // totals[to]
                for to, share in zip(successors, shares, strict=True)
            ]
        )


PROBE = Probe("edges", instrument)
