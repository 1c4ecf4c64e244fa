"""The learned selector: a dispatcher that takes samples, and one that follows the tree learned from them.

runtime/learned.c is the other side.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hotpave.cloning import selectors
from hotpave.cloning.family import Family
from hotpave.cloning.operands import at_dispatch
from hotpave.cloning.spec import TIME
from hotpave.cloning.tree import Samples, Tree
from hotpave.ir import Block, Builder, Value, Variable
from hotpave.ir.floats import double_type
from hotpave.model.errors import HotpaveError
from hotpave.versions.dispatch import jump_to
from hotpave.versions.sampling import CURRENT, add_state, call_runtime, dispatch_sampling, word

SAMPLES = 50_000
"""For each function and workload."""

_NUMBER, _READ_NUMBER, _READ_TICKS, _READ_EVENTS, _STATE_WORDS = 2, 3, 4, 5, 45
_SAMPLE_HEAD = 3
_CLOSE = "hotpave_learned_close"


@dataclass(frozen=True)
class Feature:
    name: str
    is_float: bool = False
    reading: int = 0
    """Its word in the thread's state, if it is a counter's."""


def features_of(block: Block, family: Family, events: Sequence[str]) -> list[Feature]:
    """Writes into the dispatcher's block, but nothing that has an effect."""
    spec, features = family.spec, []
    numbers = [
        name
        for name, argument in zip(family.parameters, block.function.arguments, strict=True)
        if argument.type.kind in ("integer", "float")
    ]
    for name in numbers if spec.arguments is None else spec.arguments:
        kind = at_dispatch(Builder(block), family.parameters, name).type
        if kind.is_pointer:
            raise HotpaveError(f"a learned selector decides by numbers, and {name} is none")
        features.append(Feature(name, kind.is_float))
    for name in spec.counters:
        features.append(
            Feature(name, reading=_READ_TICKS if name == TIME else _READ_EVENTS + events.index(name))
        )
    if spec.counters:
        # A reading means something else for each clone that it may have been taken from.
        features.append(Feature("clone read", reading=_READ_NUMBER))
    if not features:
        raise HotpaveError("it has no numeric argument to learn from; name 'arguments' or 'counters'")
    return features


def sheet_words(features: Sequence[Feature]) -> int:
    return 1 + SAMPLES * (_SAMPLE_HEAD + len(features))


def dispatch_for_training(block: Block, family: Family, features: Sequence[Feature], sheet: int) -> None:
    """`sheet` is where in the counters the samples go."""
    dispatcher, i64 = block.function, block.context.i64
    state = add_state(dispatcher, _STATE_WORDS + len(features))

    def open_sample(builder: Builder) -> Value:
        own = word(builder, state)
        slots = builder.stack_slot(i64.array(len(features)))
        for index, feature in enumerate(features):
            builder.store(_value(builder, family, feature, state), builder.offset(slots, index, i64), 8)
        counters = dispatcher.module.runtime_variable("hotpave_counters", i64.array(0))
        table, start = selectors.table(dispatcher, family), builder.offset(counters, sheet, i64)
        arguments = (own, table, start, slots, i64.constant(len(features)))
        return call_runtime(builder, "hotpave_learned_train", *arguments)

    dispatch_sampling(block, state, open_sample, _CLOSE)


def read_samples(sheet: NDArray[np.uint64], features: Sequence[Feature]) -> Samples:
    """Every workload gets the same weight in all."""
    width = _SAMPLE_HEAD + len(features)
    rows = np.array(sheet[1 : 1 + min(int(sheet[0]), SAMPLES) * width]).view(np.int64).reshape(-1, width)
    rows = rows[(rows[:, 1] > 0) & (rows[:, 2] > 0)]
    raw = rows[:, _SAMPLE_HEAD:]
    values = np.where([feature.is_float for feature in features], raw.view(np.float64), raw)
    ticks, calls = rows[:, 1].astype(np.float64), rows[:, 2].astype(np.float64)
    # A call that was interrupted must not shrink its workload's weight.
    total = (np.minimum(ticks, np.quantile(ticks, 0.99)) * calls).sum() if len(rows) else 1
    return Samples(rows[:, 0], ticks, calls / total, values)


def dispatch_by_tree(block: Block, family: Family, features: Sequence[Feature], tree: Tree) -> None:
    dispatcher = block.function
    if not any(feature.reading for feature in _used(tree, features)):
        _branch(
            block,
            family,
            features,
            tree,
            None,
            lambda leaf, n: jump_to(leaf, selectors.numbered(Builder(leaf), family, n)),
        )
        return
    state, chosen = add_state(dispatcher, _STATE_WORDS), dispatcher.add_block("chosen")

    def choose(leaf: Block, number: int) -> None:
        builder = Builder(leaf)
        builder.store(selectors.numbered(builder, family, number), word(builder, state, CURRENT), 8)
        builder.store(builder.context.i64.constant(number), word(builder, state, _NUMBER), 8)
        builder.jump(chosen)

    _branch(block, family, features, tree, state, choose)
    dispatch_sampling(
        chosen, state, lambda b: call_runtime(b, "hotpave_learned_open", word(b, state)), _CLOSE
    )


def _used(tree: Tree, features: Sequence[Feature]) -> list[Feature]:
    if isinstance(tree, int):
        return []
    return [features[tree.feature], *_used(tree.at_most, features), *_used(tree.above, features)]


def _branch(
    block: Block,
    family: Family,
    features: Sequence[Feature],
    tree: Tree,
    state: Variable | None,
    end_leaf: Callable[[Block, int], None],
) -> None:
    if isinstance(tree, int):
        end_leaf(block, tree)
        return
    builder, feature = Builder(block), features[tree.feature]
    value = _value(builder, family, feature, state)
    if feature.is_float:
        test = builder.fcmp("ole", value, value.type.constant(tree.threshold))
    else:
        test = builder.icmp("sle", value, min(max(math.floor(tree.threshold), -(1 << 63)), (1 << 63) - 1))
    at_most, above = block.function.add_block("at.most"), block.function.add_block("above")
    builder.branch(test, at_most, above)
    _branch(at_most, family, features, tree.at_most, state, end_leaf)
    _branch(above, family, features, tree.above, state, end_leaf)


def _value(builder: Builder, family: Family, feature: Feature, state: Variable | None) -> Value:
    """As a 64-bit integer or a double."""
    context = builder.context
    if feature.reading:
        assert state
        return builder.load(context.i64, word(builder, state, feature.reading), 8)
    value = builder.freeze(at_dispatch(builder, family.parameters, feature.name))
    if not feature.is_float:
        return builder.resize(value, context.i64, signed=True)
    double = double_type(context)
    return (
        value
        if value.type == double
        else builder.cast("fpext" if value.type.bits < 64 else "fptrunc", value, double)
    )
