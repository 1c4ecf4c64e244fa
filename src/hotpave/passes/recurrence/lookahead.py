"""Lets a linear recurrence in an unrolled loop advance several steps at once.

Each iteration's step is an affine map, `variables -> A * variables + b`, that can be computed without the
variables. Maps compose associatively, so neighbours are composed in pairs, then pairs of pairs, and so on, as in
Brent and Kung's parallel prefix. Only the application of the whole round's map is left on the recurrence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from hotpave.ir import Block, Builder, Constant, Instruction, Phi, Value
from hotpave.passes.recurrence.algebras import Arithmetic, Coefficient, arithmetic_for
from hotpave.passes.recurrence.recurrences import Recurrence
from hotpave.rewrite.cloning import Copy
from hotpave.rewrite.lanes import from_scalars, halves
from hotpave.rewrite.trees import identity
from hotpave.rewrite.unrolling import Unrolled


@dataclass(frozen=True)
class Form:
    """A sum of multiples of the variables, plus an offset. What is missing is zero."""

    coefficients: dict[Phi, Coefficient]
    offset: Value | None = None


Map = dict[Phi, Form]
"""The form of each variable's later value."""


def look_ahead(unrolled: Unrolled, recurrences: list[Recurrence]) -> None:
    """Rewrites the recurrences of an unrolled loop, whose number of iterations is a power of two."""
    # The source's values are replaced last, since one recurrence may feed another.
    results = [(each, _prefixes(unrolled, each)) for each in recurrences]
    headers = [copy.blocks[next(iter(recurrences[0].updates)).block] for copy in unrolled.iterations]
    for recurrence, prefixes in results:
        for count, values in prefixes.items():
            copy, following = unrolled.iterations[count - 1], headers[count % len(headers)]
            (latch,) = (block for block in following.predecessors if block in unrolled.loop)
            for variable, update in recurrence.updates.items():
                _pass_on(latch, copy.value(update), values[variable])
            # The new values are computed at the last link, so they can serve all of its users.
            last = next(reversed(recurrence.links))
            variable = next(phi for phi, update in recurrence.updates.items() if update is last)
            copy.value(last).replace_uses(values[variable])


def spread_over_lanes(unrolled: Unrolled, recurrence: Recurrence, lanes: int) -> None:
    """Gives each iteration a lane of its own, which runs the recurrence on that iteration's offsets alone.

    The lanes are combined after the loop, as those of an expanded accumulator are. The loop is counted, the
    coefficients are invariant, and nothing in the loop uses the variables. LLVM's SLP vectorizer then computes
    the offsets in vectors too.
    """
    loop, arithmetic = unrolled.loop, arithmetic_for(recurrence, unrolled.loop)
    (preheader,), (latch,) = loop.entries, loop.latches
    steps = [_step(arithmetic, copy) for copy in unrolled.iterations]
    zero = identity(arithmetic.addition, arithmetic.type)
    zeros = zero.type.vector(lanes).constants([zero] * lanes)
    arithmetic.place = latch.terminator
    powers = [{variable: Form(form.coefficients) for variable, form in steps[0].items()}]
    while 1 << len(powers) <= lanes:
        powers.append(_compose(arithmetic, powers[-1], powers[-1]))

    vectors: dict[Phi, Phi] = {}
    round_: Map = {}
    for variable in recurrence.updates:
        scalar = unrolled.iterations[0].value(variable)
        assert isinstance(scalar, Phi)
        first = Builder(preheader.terminator).insert(zeros, scalar.value_from(preheader), lanes - 1)
        vectors[variable] = Builder(loop.header).phi(zeros.type, [(first, preheader)], "lanes")
        offsets = from_scalars(Builder(latch.terminator), [step[variable].offset or zero for step in steps])
        round_[variable] = Form(powers[-1][variable].coefficients, offsets)
    values = _apply(arithmetic, round_, dict(vectors), zeros)
    for variable, vector in vectors.items():
        vector.add(values[variable], latch)

    # These are used only after the loop, where LLVM sinks them.
    for power in reversed(powers[:-1]):
        values = _fold_halves(arithmetic, power, values)
    for variable, update in recurrence.updates.items():
        result = arithmetic.leave(Builder(latch.terminator).extract(values[variable], 0), update)
        _pass_on(latch, unrolled.iterations[-1].value(update), result, skip=loop.header)


def _fold_halves(arithmetic: Arithmetic, power: Map, vectors: dict[Phi, Value]) -> dict[Phi, Value]:
    """Halves the number of lanes. The lower ones hold earlier iterations, so they have further to go."""
    parts = {variable: halves(Builder(arithmetic.place), each) for variable, each in vectors.items()}
    lower = {variable: low for variable, (low, _) in parts.items()}
    onwards = {variable: Form(power[variable].coefficients, high) for variable, (_, high) in parts.items()}
    return _apply(arithmetic, onwards, lower, next(iter(lower.values())).type.zero)


def _pass_on(latch: Block, old: Value, new: Value, skip: Block | None = None) -> None:
    for phi in (phi for block in latch.successors if block is not skip for phi in block.phis):
        for index, (value, source) in enumerate(phi.incoming):
            if value is old and source is latch:
                phi.set_operand(index, new)


def _prefixes(unrolled: Unrolled, recurrence: Recurrence) -> dict[int, dict[Phi, Value]]:
    """The variables after each even number of steps. After an odd number, the source's own step is as good."""
    arithmetic, prefixes = arithmetic_for(recurrence, unrolled.loop), {}
    runs: list[tuple[int, Map]] = []
    for count, copy in enumerate(unrolled.iterations, 1):
        length, run = 1, _step(arithmetic, copy)
        while runs and runs[-1][0] == length:
            length, run = 2 * length, _compose(arithmetic, run, runs.pop()[1])
        runs.append((length, run))
        if length == 1:
            continue
        if length == len(unrolled.iterations):
            run = {variable: _mapped(form, arithmetic.hide) for variable, form in run.items()}
        earlier = {each: unrolled.iterations[count - length].value(each) for each in recurrence.updates}
        if recurrence.chooses:
            earlier = {each: Builder(arithmetic.place).freeze(value) for each, value in earlier.items()}
        earlier = {each: arithmetic.enter(value, is_variable=True) for each, value in earlier.items()}
        values = _apply(arithmetic, run, earlier, arithmetic.enter(arithmetic.type.zero))
        prefixes[count] = {
            each: arithmetic.leave(values[each], to) for each, to in recurrence.updates.items()
        }
    return prefixes


def _step(arithmetic: Arithmetic, copy: Copy) -> Map:
    """Writes the map of one iteration, and leaves the arithmetic's place at the last link."""
    recurrence, one = arithmetic.recurrence, arithmetic.coefficient(1)
    forms: dict[Value, Form] = {variable: Form({variable: one}) for variable in recurrence.updates}

    def form_of(value: Value) -> Form:
        return forms.get(value) or Form({}, arithmetic.enter(copy.value(value)))

    for link, parts in recurrence.links.items():
        own = copy.instructions[link]
        arithmetic.place = own.block.start if isinstance(own, Phi) else own
        if parts:
            factors = [copy.value(each) if isinstance(each, Value) else each for _, each in parts]
            pairs = zip(map(arithmetic.coefficient, factors), parts, strict=True)
            forms[link] = _sum(arithmetic, [(factor, form_of(part.operand)) for factor, part in pairs])
        else:
            forms[link] = _choice(arithmetic, link, copy, form_of)
    step = {variable: forms[update] for variable, update in recurrence.updates.items()}
    if not recurrence.chooses:
        return step

    # A choice may discard a poison value, which a multiplication by zero does not.
    def freeze(value: Value) -> Value:
        return value if isinstance(value, Constant) and value.integer is not None else builder.freeze(value)

    builder = Builder(arithmetic.place)
    return {variable: _mapped(form, freeze) for variable, form in step.items()}


def _choice(arithmetic: Arithmetic, link: Instruction, copy: Copy, form_of: Callable[[Value], Form]) -> Form:
    """A choice among forms is a form whose coefficients are chosen."""
    place, zero, arms = arithmetic.place, arithmetic.type.zero, []
    sources = [copy.blocks[block] for _, block in link.incoming] if isinstance(link, Phi) else []
    if sources:
        known: dict[Block, Form] = {}
        for operand, source in zip(link.operands, sources, strict=True):
            arithmetic.place = source.terminator
            arms.append(known.setdefault(source, form_of(operand)))
        arithmetic.place = place
    else:
        arms = [form_of(operand) for operand in link.operands[1:]]

    def choose(values: list[Value]) -> Value:
        if all(value is values[0] for value in values):
            return values[0]
        if sources:
            return Builder(place).phi(zero.type, list(zip(values, sources, strict=True)))
        return Builder(place).select(copy.value(link.operands[0]), values[0], values[1])

    variables = dict.fromkeys(variable for arm in arms for variable in arm.coefficients)
    coefficients = {each: choose([arm.coefficients.get(each, zero) for arm in arms]) for each in variables}
    return Form(coefficients, choose([arm.offset or zero for arm in arms]))


def _mapped(form: Form, change: Callable[[Value], Value]) -> Form:
    """Changes the parts that are values of the IR."""
    coefficients = {each: change(c) if isinstance(c, Value) else c for each, c in form.coefficients.items()}
    return Form(coefficients, form.offset and change(form.offset))


def _sum(
    arithmetic: Arithmetic, multiples: list[tuple[Coefficient, Form]], extra: Value | None = None
) -> Form:
    coefficients: dict[Phi, Coefficient] = {}
    for factor, form in multiples:
        for variable, own in form.coefficients.items():
            product = arithmetic.coefficient_product(factor, own)
            if variable in coefficients:
                product = arithmetic.coefficient_sum(coefficients[variable], product)
            coefficients[variable] = product
    offsets = [arithmetic.scale(factor, form.offset) for factor, form in multiples if form.offset]
    offsets += [extra] if extra else []
    return Form(coefficients, reduce(arithmetic.add, offsets) if offsets else None)


def _compose(arithmetic: Arithmetic, later: Map, earlier: Map) -> Map:
    return {
        variable: _sum(arithmetic, [(c, earlier[each]) for each, c in form.coefficients.items()], form.offset)
        for variable, form in later.items()
    }


def _apply(arithmetic: Arithmetic, map_: Map, values: dict[Phi, Value], zero: Value) -> dict[Phi, Value]:
    results = _compose(arithmetic, map_, {variable: Form({}, value) for variable, value in values.items()})
    return {variable: form.offset or zero for variable, form in results.items()}
