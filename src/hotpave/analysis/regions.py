"""The part of a loop that its iterations usually stay in."""

from collections.abc import Collection, Sequence

from hotpave.analysis.cfg import closure
from hotpave.analysis.loops import Loop
from hotpave.ir import Block, Phi, Value


def region_avoiding(loop: Loop, avoided: Collection[Block]) -> list[Block]:
    """The blocks on the ways round the loop that pass none of the avoided ones, in the loop's order."""
    cfg, allowed = loop.cfg, {block for block in loop.blocks if block not in avoided}
    entered = set(closure(allowed & {loop.header}, lambda block: allowed.intersection(cfg.successors[block])))
    returning = closure(
        entered.intersection(loop.latches),
        lambda block: () if block is loop.header else entered.intersection(cfg.predecessors[block]),
    )
    return [block for block in loop.blocks if block in returning]


def redundant_phis(region: Sequence[Block]) -> dict[Value, Value]:
    """Maps each phi that gets just one value inside the region to that value.

    A phi of the header is only redundant if it keeps the value that it came in with, and then maps to itself.
    """
    same: dict[Value, Value] = {}

    def resolve(value: Value) -> Value:
        while same.get(value, value) is not value:
            value = same[value]
        return value

    inside = set(region)
    pending: list[Phi] = [phi for block in region for phi in block.phis]
    while True:
        for phi in pending:
            values = {resolve(value) for value, source in phi.incoming if source in inside} - {phi}
            if len(values) == (0 if phi.block is region[0] else 1):
                same[phi] = values.pop() if values else phi
        if not any(phi in same for phi in pending):
            return {phi: resolve(phi) for phi in same}
        pending = [phi for phi in pending if phi not in same]
