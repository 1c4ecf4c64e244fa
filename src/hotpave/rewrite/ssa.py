"""Restores SSA form after a value has gained further definitions.

Phis are needed at the iterated dominance frontier of the definitions. They are made on demand, as uses ask for
the value, so none is dead.
"""

from collections.abc import Mapping

from hotpave.analysis.cfg import ControlFlow
from hotpave.ir import Block, Builder, Instruction, Phi, Value
from hotpave.rewrite.edges import edges_into


class SsaVariable:
    """A value with one definition in each of some blocks."""

    def __init__(self, cfg: ControlFlow, definitions: Mapping[Block, Value], name: str = "") -> None:
        self._cfg = cfg
        self._definitions = definitions
        self._name = name
        self._type = next(iter(definitions.values())).type
        self._joins = cfg.iterated_frontier(definitions)
        self._on_entry: dict[Block, Value] = {}
        self._unfilled: list[Phi] = []

    def on_entry(self, block: Block) -> Value:
        return self._filled(self._find_on_entry(block))

    def at_end(self, block: Block) -> Value:
        return self._filled(self._find_at_end(block))

    def _find_at_end(self, block: Block) -> Value:
        return self._definitions.get(block) or self._find_on_entry(block)

    def _find_on_entry(self, block: Block) -> Value:
        climbed = []
        while not (value := self._on_entry.get(block)):
            climbed.append(block)
            if block in self._joins:
                value = Builder(block).phi(self._type, name=self._name)
                self._unfilled.append(value)
            elif parent := self._cfg.immediate_dominator.get(block):
                block, value = parent, self._definitions.get(parent)
            else:
                value = self._type.poison
            if value:
                break
        self._on_entry |= dict.fromkeys(climbed, value)
        return value

    def _filled(self, value: Value) -> Value:
        while self._unfilled:
            phi = self._unfilled.pop()
            for source in edges_into(phi.block):
                phi.add(self._find_at_end(source), source)
        return value


def repair_uses(cfg: ControlFlow, original: Instruction, definitions: Mapping[Block, Value]) -> None:
    """Gives each use of `original` the definition that reaches it; in a defining block, that block's own."""
    users = [user for user in original.users if isinstance(user, Phi) or user.block is not original.block]
    if not users:
        return
    variable = SsaVariable(cfg, definitions, f"{original.name}.merged" if original.name else "")
    for user in users:
        if isinstance(user, Phi):
            for index, (value, source) in enumerate(user.incoming):
                if value is original:
                    user.set_operand(index, variable.at_end(source))
        else:
            user.replace_operand(original, definitions.get(user.block) or variable.on_entry(user.block))
