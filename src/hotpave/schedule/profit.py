"""Refuses, by the dependence graph, the moves that cannot pay."""

from hotpave.schedule.available import Expression
from hotpave.schedule.flow import Block
from hotpave.schedule.machine import latency
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy


def speculation_pays(fence: Block, expression: Expression, strategy: Strategy) -> bool:
    """For an expression from below the fence's block."""
    if strategy.passes_up("hoisting", expression.original.instruction):
        return False
    useful = fence.count * expression.usefulness
    if expression.runs - useful > strategy.bookkeeping * useful + 1e-6 * expression.runs:
        return False
    return expression.usefulness * expression.priority >= strategy.least_yield


def renaming_pays(region: Region, expression: Expression, strategy: Strategy) -> bool:
    """The copy that takes the original's place costs a slot too, so some consumer has to start earlier."""
    original = expression.original.instruction
    edges = [edge for edge in region.graph.consumers(expression.original) if edge.location & original.target]
    if original.is_copy or not edges:
        return False
    consumers = [edge.target.instruction for edge in edges]
    slow = any(latency(original, consumer) > 1 for consumer in consumers)
    if original.reads and (slow or not strategy.thrifty):
        return True
    stuck = any((consumer.tied | consumer.implicit) & original.target for consumer in consumers)
    return not (stuck or original.partial or any(edge.carried for edge in edges))
