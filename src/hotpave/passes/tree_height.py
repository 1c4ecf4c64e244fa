"""Back substitution and tree height reduction.

    ((((a * b + c) + d) - e) + f)      =>      a * b + (((c + f) + d) - e)

The terms that arrive first are joined first. In a loop, what the previous iteration computed arrives last, so the
rest of the expression leaves the recurrence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hotpave.analysis.expressions import (
    STRICT_FLOATS,
    Expression,
    as_multiple,
    back_substitute,
    may_reassociate,
    operation_of,
)
from hotpave.analysis.latency import Arrivals
from hotpave.analysis.loops import Loop, Loops
from hotpave.ir import Block, Builder, Function, Instruction
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.places import UNNAMED, late_headers
from hotpave.rewrite.dead import erase_unused
from hotpave.rewrite.trees import Tree, lowest_tree, write_tree

# A shared value stays, so its part of the expression is computed twice.
_MOST_REPEATED = 16


@dataclass(frozen=True)
class NestLevel:
    """A loop without its inner loops, or the code outside all loops."""

    blocks: list[Block]
    loop: Loop | None

    @property
    def site(self) -> int:
        return (self.loop and self.loop.site) or UNNAMED


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    frequencies = loops.frequencies
    savings: dict[int, float] = {}
    strict = []
    for region in _regions(loops):
        if gains := reduce_heights(region):
            # Off a recurrence, the processor overlaps most of a chain with other work anyway.
            saving = sum(cycles * frequencies.count(block) for block, cycles in gains) / 4
            savings[region.site] = savings.get(region.site, 0) + saving
        elif region.loop and _has_strict_chain(region):
            strict.append(region.site)
    for site, saving in savings.items():
        yield Finding(site, saving=saving, doubt=None if saving else "it never ran")
    for site in dict.fromkeys(strict):
        if site not in savings:
            yield Finding(site, obstacle=STRICT_FLOATS)


def apply(function: Function, changes: Sequence[Change]) -> int:
    loops = Loops(function)
    headers, outside = late_headers(loops, changes), any(change.site == UNNAMED for change in changes)
    return sum(
        len(reduce_heights(region))
        for region in _regions(loops)
        if (region.loop.header in headers if region.loop else outside)
    )


def reduce_heights(region: NestLevel) -> list[tuple[Block, int]]:
    """Rewrites each expression that can be ready sooner, and says where and by how many cycles."""
    arrivals, gains = Arrivals(region.blocks, region.loop), []
    for block in region.blocks:
        for instruction in block.body:
            arrivals.update(instruction)
            if not _is_root(instruction):
                continue
            expression, tree = _best_tree(instruction, region, arrivals)
            if (gain := arrivals.of(instruction) - tree.ready - tree.negated) > 0:
                _replace(instruction, expression, tree, arrivals)
                gains.append((block, gain))
    return gains


def _regions(loops: Loops) -> list[NestLevel]:
    outside = [block for block in loops.cfg.blocks if not loops.around(block)]
    return [NestLevel(outside, None), *(NestLevel(loop.own_blocks, loop) for loop in loops)]


def _is_root(instruction: Instruction) -> bool:
    operation, users = operation_of(instruction), instruction.users
    if not operation or not users or not may_reassociate(instruction):
        return False
    if len(users) > 1 or users[0].block is not instruction.block:
        return True
    # A link of Horner's rule is part of the sum above the multiplication.
    user = users[0]
    if operation == "add" and as_multiple(user) and len(user.users) == 1:
        user = user.users[0]
    return operation_of(user) != operation or not may_reassociate(user)


def _best_tree(root: Instruction, region: NestLevel, arrivals: Arrivals) -> tuple[Expression, Tree]:
    def is_private(instruction: Instruction) -> bool:
        return instruction.block is root.block and len(instruction.users) == 1

    def is_in_iteration(instruction: Instruction) -> bool:
        return instruction.block in region.blocks

    expressions = [back_substitute(root, is_private), back_substitute(root, is_private, distribute=True)]
    if region.loop and any(user in region.loop.header.phis for user in root.users):
        # To shorten a recurrence, it pays to go through the partial results that an unrolled loop also uses.
        expressions.append(back_substitute(root, is_in_iteration, distribute=True))
    trees = [(expression, lowest_tree(expression, arrivals.of)) for expression in expressions]
    affordable = [pair for pair in trees[1:] if _is_affordable(*pair)]
    return min([trees[0], *affordable], key=lambda pair: pair[1].ready + pair[1].negated)


def _is_affordable(expression: Expression, tree: Tree) -> bool:
    repeats = any(len(each.users) > 1 for each in expression.substituted[1:])
    return tree.size <= len(expression.substituted) + 1 and (not repeats or tree.size <= _MOST_REPEATED)


def _replace(root: Instruction, expression: Expression, tree: Tree, arrivals: Arrivals) -> None:
    value = write_tree(Builder(root), expression, tree)
    if isinstance(value, Instruction) and all(value is not term.value for term in expression.terms):
        arrivals.set(value, tree.ready + tree.negated)
    root.replace_uses(value)
    erase_unused([root])


def _has_strict_chain(region: NestLevel) -> bool:
    def continues(link: Instruction) -> Iterator[Instruction]:
        for operand in link.operands:
            if isinstance(operand, Instruction) and operation_of(operand) == operation_of(link):
                yield operand

    strict = (each for block in region.blocks for each in block if operation_of(each))
    return any(
        any(continues(link)) for each in strict if not may_reassociate(each) for link in continues(each)
    )


PASS = Pass(
    "tree-height",
    "late",
    "regroups sums, products and the like so that they are ready sooner, joining early operands first",
    find,
    apply,
    counts="expressions regrouped",
)
