"""The parts of a step in lockstep that do not run in their place: store addresses, and recurrences.

A recurrence runs lane by lane, in the original order, so that floats round as they did.
"""

from collections.abc import Sequence

from hotpave.analysis.bundles import lane_operands
from hotpave.analysis.secrecy import is_secret
from hotpave.ir import Instruction, Phi, Value
from hotpave.passes.lockstep.carried import is_overwritten
from hotpave.passes.lockstep.lane_values import LaneValues, Mask
from hotpave.rewrite.lanes import as_integers, from_scalars

_CHANGE_PROBABILITY = 0.2


class Recurrences:
    def __init__(self, values: LaneValues, states: dict[Phi, Value], mask: Mask) -> None:
        """`states` has the loop's variables as the step begins."""
        self._values, self._builder, self._flow = values, values.builder, values.plan.flow
        self._states, self._mask = states, mask

    def demand(self, value: Value) -> None:
        """Computes a value now, with whatever it needs that is not known yet."""
        values, flow = self._values, self._flow
        if not isinstance(value, Instruction) or value not in flow or value in values.known:
            return
        phis = (phi for phi in self._states if phi not in values.known)
        if cycle := next((each for phi in phis if value in (each := flow.cycle(phi))), None):
            self._run(cycle)
            return
        for operand in flow.operands(value):
            self.demand(operand)
        if not isinstance(value, Phi):
            values.compute(value, None)
        elif flow.is_carried(value):
            earlier = self._builder.splat(self._states[value], values.count)
            lanes = range(values.count - 1, 2 * values.count - 1)
            values.known[value] = self._builder.shuffle(earlier, values.vector(flow.following(value)), lanes)
        else:
            values.known[value] = self._merge(value, [values.vector(each) for each in flow.operands(value)])

    def _merge(self, phi: Phi, operands: Sequence[Value], lane: int | None = None) -> Value:
        merged, builder = operands[0], self._builder
        for operand, (_, source) in zip(operands[1:], self._flow.incoming(phi)[1:], strict=True):
            taken = self._values.slots[source, phi.block]
            merged = builder.select(taken if lane is None else builder.extract(taken, lane), operand, merged)
        return merged

    def _run(self, cycle: list[Instruction]) -> None:
        """Runs a recurrence. One that only chooses, as a search for the least does, first bets that nothing changes."""
        values = self._values
        for member in cycle:
            for operand in self._flow.operands(member):
                if operand not in cycle:
                    self.demand(operand)
        if is_overwritten(self._flow, cycle):
            self._take_last(cycle)
        elif self._may_rest(cycle):
            with values.only_if(self._try_at_rest(cycle), _CHANGE_PROBABILITY):
                self._lane_by_lane(cycle)
        else:
            self._lane_by_lane(cycle)

    def _take_last(self, cycle: list[Instruction]) -> None:
        """Gives all lanes of an overwritten variable its value after the last lane, the only one that is asked for."""
        values, builder, flow = self._values, self._builder, self._flow
        (phi,) = self._carried(cycle)
        self._evaluate_at_rest(cycle)
        setting: dict[Value, Value] = {phi: values.mask_type.zero}
        for member in cycle[1:]:
            arms = [setting.get(each) or values.filled(None) for each in flow.operands(member)]
            if isinstance(member, Phi):
                setting[member] = self._merge(member, arms)
            else:
                setting[member] = builder.select(values.vector(member.operands[0]), arms[1], arms[2])
        following, bits = flow.following(phi), builder.context.integer(values.count)
        lanes = builder.and_(builder.freeze(setting[following]), values.filled(self._mask))
        # If no lane sets it, the first still holds what it was.
        flags = builder.or_(builder.cast("bitcast", lanes, bits), 1)
        last = builder.sub(values.count - 1, builder.intrinsic("ctlz", [bits], flags, 0))
        values.known[following] = builder.splat(builder.extract(values.vector(following), last), values.count)

    def _may_rest(self, cycle: list[Instruction]) -> bool:
        operations = {each.operation for each in cycle}
        choosing = operations <= {"phi", "select", "fcmp", "icmp", "smin", "smax", "umin", "umax", "minnum",
                                  "maxnum", "and", "or", "freeze"}  # fmt: skip
        return choosing and not any(map(is_secret, cycle))

    def _evaluate_at_rest(self, cycle: list[Instruction]) -> None:
        """Computes the cycle in every lane from the variables' values at the start of the step."""
        values, builder, flow = self._values, self._builder, self._flow
        for member in cycle:
            if not isinstance(member, Phi):
                operands = [values.vector(each) for each in lane_operands(member)]
                values.known[member] = values.operate(member, operands)
            elif flow.is_carried(member):
                # A variable that is not set yet must still compare as changed when it is.
                values.known[member] = builder.splat(builder.freeze(self._states[member]), values.count)
            else:
                values.known[member] = self._merge(
                    member, [values.vector(each) for each in flow.operands(member)]
                )

    def _try_at_rest(self, cycle: list[Instruction]) -> Value:
        """Tries the bet that no variable of the cycle changes in this step, and returns whether it is lost."""
        values, builder, flow = self._values, self._builder, self._flow
        self._evaluate_at_rest(cycle)
        changes = []
        for phi in self._carried(cycle):
            before, after = (as_integers(builder, values.vector(each)) for each in (phi, flow.following(phi)))
            changes.append(values.any_active(builder.icmp("ne", before, after), self._mask))
        return builder.any_of(changes)

    def _carried(self, cycle: list[Instruction]) -> list[Phi]:
        return [phi for phi in self._states if phi in cycle]

    def _lane_by_lane(self, cycle: list[Instruction]) -> None:
        values, flow = self._values, self._flow
        states: dict[Value, Value] = {phi: self._states[phi] for phi in self._carried(cycle)}
        rounds = []
        for lane in range(values.count):
            scalars = dict(states)
            for member in cycle:
                if member not in states:
                    originals = flow.operands(member)
                    operands = [scalars.get(each) or values.lane(each, lane) for each in originals]
                    if isinstance(member, Phi):
                        scalars[member] = self._merge(member, operands, lane)
                    else:
                        scalars[member] = values.copy(member, dict(zip(originals, operands, strict=True)))
            states = {phi: scalars[flow.following(phi)] for phi in self._carried(cycle)}
            rounds.append(scalars)
        for member in cycle:
            values.known[member] = from_scalars(self._builder, [scalars[member] for scalars in rounds])
