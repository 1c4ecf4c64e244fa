"""Writes an expression as the tree that is ready soonest."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import and_

from hotpave.analysis.expressions import EXTREMES, Expression, Multiple
from hotpave.analysis.latency import cycles, scaling_latency
from hotpave.ir import Builder, Constant, Instruction, Type, Value

_SUBTRACTIONS = {"add": "sub", "fadd": "fsub"}


@dataclass(frozen=True)
class Tree:
    ready: int
    size: int
    """The number of instructions that the tree takes."""
    negated: bool
    """Whether the tree computes the negative of its terms, which the operation above it makes up for."""
    content: "Multiple | tuple[Tree, Tree]"


def lowest_tree(expression: Expression, arrival: Callable[[Value], int]) -> Tree:
    """Joins the two earliest subtrees until one is left, which is optimal as it is for Huffman codes."""
    queue = []
    for order, term in enumerate(expression.terms):
        ready = arrival(term.value) + scaling_latency(term.factor)
        leaf = Tree(ready, abs(term.factor) != 1, term.factor < 0, term)
        # Literals go first, so that they meet and fold.
        queue.append((-1 if isinstance(term.value, Constant) else ready, order, leaf))
    heapq.heapify(queue)
    order, delay = len(queue), cycles(expression.operation)
    while len(queue) > 1:
        (_, _, left), (time, _, right) = heapq.heappop(queue), heapq.heappop(queue)
        if left.negated:
            left, right = right, left
        folds = time < 0
        ready = 0 if folds else max(left.ready, right.ready) + delay
        joined = Tree(ready, left.size + right.size + (not folds), left.negated, (left, right))
        heapq.heappush(queue, (-1 if folds else ready, order := order + 1, joined))
    return queue[0][2]


def write_tree(builder: Builder, expression: Expression, tree: Tree) -> Value:
    """The new instructions promise nothing about overflow: the partial results are not the source's."""
    operation, flags = expression.operation, shared_fast_math(expression.substituted)

    def write(tree: Tree) -> Value:
        if isinstance(tree.content, Multiple):
            value, factor = tree.content
            return value if abs(factor) == 1 else builder.mul(value, abs(factor))
        left, right = tree.content
        opcode = operation if left.negated == right.negated else _SUBTRACTIONS[operation]
        return combine(builder, opcode, write(left), write(right), flags)

    value = write(tree)
    if not tree.negated:
        return value
    return combine(builder, _SUBTRACTIONS[operation], identity(operation, value.type), value, flags)


def combine(builder: Builder, operation: str, left: Value, right: Value, fast_math: int = 0) -> Value:
    if operation in EXTREMES:
        return builder.intrinsic(operation, [left.type], left, right)
    result = builder.binary(operation, left, right)
    if fast_math and isinstance(result, Instruction):
        result.fast_math = fast_math
        result.drop_promises()
    return result


def identity(operation: str, kind: Type) -> Value:
    lowest = 1 << kind.scalar.bits - 1
    numbers = {"mul": 1, "fmul": 1, "fadd": -0.0, "and": -1, "umin": -1, "smin": lowest - 1, "smax": lowest}
    return kind.constant(numbers.get(operation, 0))


def shared_fast_math(instructions: Iterable[Instruction]) -> int:
    """What every one of the arithmetic instructions allows."""
    flags = [each.fast_math for each in instructions if each.opcode not in ("phi", "select")]
    return reduce(and_, flags) if flags else 0
