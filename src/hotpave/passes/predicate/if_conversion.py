"""If-conversion: merges a hyperblock into its head.

Each block gets a predicate, which holds just when the original would have run it. Its arithmetic runs anyway,
and its accesses go to scratch space on the stack unless the predicate holds. Phis become selects, and the
branches that leave the region come last.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property

from hotpave.analysis.effects import DIVISIONS, is_hint, is_libm_call, is_speculatable
from hotpave.analysis.footprints import footprints
from hotpave.ir import Block, Builder, Call, Instruction, Phi, Value
from hotpave.passes.predicate.hyperblocks import (
    WIDEST_ACCESS,
    Hyperblock,
    access_size,
    has_conditional_move,
    safe_loads,
)
from hotpave.rewrite.selects import firm_select

_SCRATCH_ALIGNMENT = 16


class IfConverter:
    """Converts regions of one function, which share their scratch space."""

    def __init__(self, entry: Block) -> None:
        self._entry = entry

    @cached_property
    def _scratch(self) -> dict[bool, Value]:
        """Scratch space for stores (True) and for loads. With one for both, idle loads would wait for stores."""
        builder, word = Builder(self._entry.start), self._entry.context.i64
        slot = builder.stack_slot(word.vector(2 * WIDEST_ACCESS // word.size), "scratch")
        slot.alignment = _SCRATCH_ALIGNMENT
        # If LLVM saw the slot behind the select, it would bring the branch back.
        hidden = builder.opaque(slot)
        return {True: hidden, False: builder.offset(hidden, WIDEST_ACCESS)}

    def scratch(self, written: bool) -> Value:
        return self._scratch[written]

    def convert(self, region: Hyperblock) -> None:
        _Conversion(self, region).run()


class _Conversion:
    def __init__(self, converter: IfConverter, region: Hyperblock) -> None:
        self._converter, self._region = converter, region
        self._safe = safe_loads(region)
        self._branch = region.head.terminator
        self._builder = Builder(self._branch)
        self._always = region.head.context.i1.constant(1)
        self._predicates: dict[Block, Value] = {region.head: self._always}
        self._edges: dict[tuple[Block, Block], Value] = {}

    def run(self) -> None:
        for block in self._region.blocks[1:]:
            if block in self._predicates:
                continue
            self._enter(block)
            if sibling := self._sibling(block):
                self._enter(sibling)
                self._interleave(block, sibling)
            else:
                self._hoist(block.body, block)
        self._leave()

    # Predicates and phis

    def _sources(self, target: Block) -> list[Block]:
        return [block for block in self._region.blocks if target in block.successors]

    def _enter(self, block: Block) -> None:
        self._predicates[block] = self._reaches(block)
        for phi in block.phis:
            phi.replace(self._chosen(phi))

    def _reaches(self, target: Block) -> Value:
        return self._builder.any_of([self._edge(source, target) for source in self._sources(target)])

    def _edge(self, source: Block, target: Block) -> Value:
        if (source, target) not in self._edges:
            runs, goes = self._predicates[source], self._goes(source.terminator, target)
            if self._always in (runs, goes):
                both = goes if runs is self._always else runs
            else:
                # Where the block would not have run, its condition may be poison.
                both = self._builder.and_(runs, self._builder.freeze(goes))
            self._edges[source, target] = both
        return self._edges[source, target]

    def _goes(self, terminator: Instruction, target: Block) -> Value:
        builder, condition = self._builder, terminator.condition
        if not condition or len(terminator.block.successors) == 1:
            return self._always
        is_first = terminator.successors[0] is target
        if terminator.opcode == "br":
            return condition if is_first else builder.not_(condition)
        if is_first:
            others = [value for value, block in terminator.cases if block is not target]
            return builder.all_of([builder.icmp("ne", condition, value) for value in others])
        own = [value for value, block in terminator.cases if block is target]
        return builder.any_of([builder.icmp("eq", condition, value) for value in own])

    def _chosen(self, phi: Phi) -> Value:
        """Turns a phi into selects.

        The latest block to have run is the one that control came from, so its predicate is test enough.
        """
        target = phi.block
        first, *later = self._sources(target)
        value = phi.value_from(first)
        for source in later:
            value = self._select(self._predicates[source], phi.value_from(source), value)
        return value

    def _select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if condition.opcode == "xor" and condition.operands[1] is self._always:
            condition, if_true, if_false = condition.operands[0], if_false, if_true
        return firm_select(self._builder, condition, if_true, if_false)

    # Instructions

    def _hoist(self, instructions: Sequence[Instruction], block: Block) -> None:
        for instruction in instructions:
            if is_hint(instruction) and isinstance(instruction, Call) and instruction.intrinsic == "assume":
                instruction.erase()
            else:
                self._guard(instruction, self._predicates[block])

    def _guard(self, instruction: Instruction, predicate: Value) -> None:
        def unless_idle(index: int, harmless: Value) -> None:
            instruction.set_operand(index, self._select(predicate, instruction.operands[index], harmless))

        if access_size(instruction):
            instruction.drop_alias_tags()
            if instruction in self._safe:
                instruction.address, instruction.alignment = self._builder.offset(*self._safe[instruction]), 1
            elif predicate is not self._always:
                for _, index, written in footprints(instruction):
                    unless_idle(index, self._converter.scratch(written))
                if not isinstance(instruction, Call):
                    instruction.alignment = min(instruction.alignment, _SCRATCH_ALIGNMENT)
        elif instruction.opcode in DIVISIONS and not is_speculatable(instruction):
            unless_idle(1, instruction.type.constant(1))
        elif is_libm_call(instruction):
            # No function of libm sets errno for operands of 1. LLVM must not see that, or it would fold the select.
            for index, operand in enumerate(instruction.inputs):
                unless_idle(index, self._builder.opaque(operand.type.constant(1)))
        instruction.drop_promises()
        self._builder.move(instruction)

    def _sibling(self, block: Block) -> Block | None:
        """The other arm of a diamond."""
        sources = block.predecessors
        arms = sources[0].successors
        if len(sources) > 1 or len(arms) != 2:
            return None
        (other,) = (arm for arm in arms if arm is not block)
        return other if other in self._region.blocks[1:] and len(other.predecessors) == 1 else None

    def _interleave(self, first: Block, second: Block) -> None:
        """Merges the two arms of a diamond.

        Only one arm runs, so like accesses of the two become one, and each arm keeps its own order.
        """
        (parent,), ones, others = first.predecessors, first.body, second.body
        for one, other in self._pairs(ones, others):
            self._hoist(ones[: ones.index(one)], first)
            self._hoist(others[: others.index(other)], second)
            ones, others = ones[ones.index(one) + 1 :], others[others.index(other) + 1 :]
            for index, (own, theirs) in enumerate(zip(one.operands, other.operands, strict=True)):
                one.set_operand(index, self._select(self._predicates[first], own, theirs))
            one.alignment = min(one.alignment, other.alignment)
            other.replace(one)
            self._guard(one, self._predicates[parent])
        self._hoist(ones, first)
        self._hoist(others, second)

    def _pairs(self, *arms: list[Instruction]) -> list[tuple[Instruction, Instruction]]:
        ones, others = (
            [
                each
                for each in arm
                if each.is_plain_access
                and each not in self._safe
                and has_conditional_move(each.accessed_type)
            ]
            for arm in arms
        )
        shared = {each.address for each in ones} & {each.address for each in others}
        keys = (
            [(each.opcode, each.accessed_type, each.address in shared and each.address) for each in accesses]
            for accesses in (ones, others)
        )
        runs = SequenceMatcher(None, next(keys), next(keys), autojunk=False).get_matching_blocks()
        return [(ones[a + step], others[b + step]) for a, b, length in runs for step in range(length)]

    # Exits

    def _leave(self) -> None:
        region = self._region
        *rare, likeliest = region.exits
        tests = [self._reaches(target) for target in rare]
        values = {target: [self._chosen(phi) for phi in target.phis] for target in region.exits}
        sites = {target: self._sources(target)[-1].terminator.site for target in rare}
        for block in region.blocks:
            self._hand_down_site(block.terminator)

        leaves_from, block, left = {}, region.head, 1.0
        for target, test in zip(rare, tests, strict=True):
            is_last = target is rare[-1]
            onward = likeliest if is_last else block.function.add_block(f"{region.head.name}.on", after=block)
            left = max(left - region.exits[target], 1e-9)
            branch = Builder(block, like=self._branch).branch(
                test, target, onward, [region.exits[target], left]
            )
            branch.site, leaves_from[target] = sites[target], block
            block = block if is_last else onward
        if not rare:
            Builder(block, like=self._branch).jump(likeliest)
        leaves_from[likeliest] = block
        self._branch.erase()

        for target, chosen in values.items():
            for phi, value in zip(target.phis, chosen, strict=True):
                kept = [(each, source) for each, source in phi.incoming if source not in region.shares]
                if kept:
                    phi.set_incoming([*kept, (value, leaves_from[target])])
                else:
                    phi.replace(value)
        for arm in region.blocks[1:]:
            arm.erase()

    def _hand_down_site(self, terminator: Instruction) -> None:
        """Gives a branch's site to its condition, since that site may name the loop in another pass's change."""
        condition = terminator.condition
        if isinstance(condition, Instruction) and condition.block is self._region.head and not condition.site:
            condition.site = terminator.site
