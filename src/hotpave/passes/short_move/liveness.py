"""Which values are still needed at the top of a block."""

from collections.abc import Iterable, Iterator
from functools import cache

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Block, Instruction, Phi, Value


def live_into(cfg: ControlFlow, block: Block, values: Iterable[Value]) -> list[Instruction]:
    """Those of the values that are computed before the block and may be used from its top on."""

    @cache
    def reachable_without(avoided: Block) -> set[Block]:
        found, pending = set(), [block]
        while pending:
            if (each := pending.pop()) is not avoided and each not in found:
                found.add(each)
                pending += cfg.successors[each]
        return found

    earlier = (each for each in values if isinstance(each, Instruction) and cfg.dominates(each.block, block))
    return [each for each in earlier if not reachable_without(each.block).isdisjoint(_places_of_use(each))]


def _places_of_use(value: Instruction) -> Iterator[Block]:
    for user in value.users:
        if isinstance(user, Phi):
            yield from (block for each, block in user.incoming if each is value)
        else:
            yield user.block
