"""Copies regions of a function: the one mechanism under tail duplication, peeling, unrolling and versioning.

    cloner = Cloner(function)
    copy = cloner.clone(blocks)            # as often as needed; edges inside the region lead into the copy
    cloner.redirect(source, old, new)      # `new` is another copy of `old`, or its original
    cloner.finish()                        # phis and SSA form are right again

Any edge may be led to any copy of its target, and the function still computes the same. Until `finish`,
nothing else may change the function.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Block, Builder, Call, Function, Instruction, Value
from hotpave.ir.debug import copy_records
from hotpave.ir.metadata import Node
from hotpave.rewrite.edges import refresh_phis, retarget
from hotpave.rewrite.ssa import repair_uses

_OPERAND = re.compile(r"\$\{[^}]*\}")


@dataclass
class Copy:
    blocks: dict[Block, Block] = field(default_factory=dict)
    instructions: dict[Instruction, Instruction] = field(default_factory=dict)

    def value(self, original: Value) -> Value:
        """A value's copy, or the value itself if it comes from outside the region."""
        return self.instructions.get(original, original) if isinstance(original, Instruction) else original


def cloning_obstacle(blocks: Iterable[Block]) -> str | None:
    for block in blocks:
        if block.address_is_taken:
            return "it contains the target of a computed goto"
        for instruction in block:
            if instruction.opcode == "callbr":
                return "it contains an asm goto"
            if isinstance(instruction, Call) and (obstacle := _call_obstacle(instruction)):
                return obstacle
    return None


def _call_obstacle(call: Call) -> str | None:
    if call.promises("returns_twice"):
        return "it calls setjmp"
    if call.promises("noduplicate") or call.promises("convergent") or call.type.kind == "token":
        return "it contains a call that must not be duplicated"
    if call.asm and ":" in _OPERAND.sub("", call.asm.template):
        return "it contains inline assembly that may define a label"
    return None


class Cloner:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._origin: dict[Block, Block] = {}
        self._copies: list[Copy] = []

    def clone(self, blocks: Sequence[Block], suffix: str = ".clone") -> Copy:
        """Copies blocks, which must be originals. The copies branch where the originals branch now."""
        copy, last = Copy(), blocks[-1]
        for block in blocks:
            assert block not in self._origin
            last = copy.blocks[block] = self._function.add_block(block.name + suffix, after=last)
            self._origin[last] = block
        for block, clone in copy.blocks.items():
            builder = Builder(clone)
            for original in block:
                duplicate = copy.instructions[original] = builder.copy(original)
                duplicate.name = original.name and original.name + suffix
            for successor in clone.successors:
                if successor in copy.blocks:
                    retarget(clone, successor, copy.blocks[successor])
        for original, duplicate in copy.instructions.items():
            copy_records(original, duplicate, copy.value)
        refresh_alias_scopes(list(copy.instructions.values()))
        self._copies.append(copy)
        return copy

    def origin(self, block: Block) -> Block:
        return self._origin.get(block, block)

    def redirect(self, source: Block, old: Block, new: Block) -> None:
        assert self.origin(old) is self.origin(new)
        retarget(source, old, new)

    def finish(self) -> None:
        followers = [successor for clone in self._origin for successor in clone.successors]
        for block in dict.fromkeys([*self._origin, *self._origin.values(), *followers]):
            refresh_phis(block, self.origin)
        definitions: dict[Instruction, dict[Block, Value]] = {}
        for copy in self._copies:
            for original, duplicate in copy.instructions.items():
                # The caller may have given a block another terminator.
                if not original.is_erased and not duplicate.is_erased:
                    definitions.setdefault(original, {original.block: original})[duplicate.block] = duplicate
        cfg = ControlFlow(self._function)
        for original, where in definitions.items():
            repair_uses(cfg, original, where)


def refresh_alias_scopes(copies: Sequence[Instruction]) -> None:
    """A `restrict` promise holds for one run of its declaration, so a copied one needs scopes of its own."""
    fresh: dict[Node, Node] = {}
    for call in copies:
        if isinstance(call, Call) and call.intrinsic == "experimental.noalias.scope.decl":
            (scope,) = Node(call.arguments[0].handle, call.context).nodes
            domain = scope.operands[1]
            assert isinstance(domain, Node)
            fresh.setdefault(scope, Node.distinct(call.context, [domain]))
            call.set_operand(0, call.context.value(Node.of(call.context, [fresh[scope]]).handle))
    if not fresh:
        return
    for instruction in copies:
        for kind in ("alias.scope", "noalias"):
            if scopes := instruction.metadata(kind):
                renamed = [fresh.get(scope, scope) for scope in scopes.nodes]
                instruction.set_metadata(kind, Node.of(instruction.context, renamed))
