"""Which values are still needed at the top of a block."""

from collections.abc import Iterable, Iterator
from functools import cache

from hotpave.analysis.cfg import ControlFlow, closure
from hotpave.ir import Block, Instruction, Phi, Value


def live_into(cfg: ControlFlow, block: Block, values: Iterable[Value]) -> list[Instruction]:
    """The values, among those given, that are computed before the block and may be used from its top on."""

    @cache
    def reachable_without(avoided: Block) -> set[Block]:
        return set(closure([block], lambda each: () if each is avoided else cfg.successors[each])) - {avoided}

    earlier = (each for each in values if isinstance(each, Instruction) and cfg.dominates(each.block, block))
    return [each for each in earlier if not reachable_without(each.block).isdisjoint(_places_of_use(each))]


def _places_of_use(value: Instruction) -> Iterator[Block]:
    for user in value.users:
        if isinstance(user, Phi):
            yield from (block for each, block in user.incoming if each is value)
        else:
            yield user.block
