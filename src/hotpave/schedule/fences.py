"""One pass over a region: a fence moves down through each block and fills one packet at a time."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from hotpave.schedule import motion
from hotpave.schedule.available import AvSets, Expression, move_up
from hotpave.schedule.flow import Block, Node, past_empty
from hotpave.schedule.machine import Instruction, Kind, Packet, Register, Timings, advance, stall, union
from hotpave.schedule.profit import renaming_pays, speculation_pays
from hotpave.schedule.region import Region
from hotpave.schedule.strategy import Strategy

LOOK_AHEAD = 4  # candidates whose combinations are tried against the packet's resources
OWN_FIRST = 1000.0


class Candidate(NamedTuple):
    expression: Expression
    paths: motion.Paths
    form: Instruction
    register: Register | None  # the new name of its result
    position: int  # within the packet
    packet: Packet


def schedule_pass(
    region: Region, strategy: Strategy, pipelining: bool = False, wanted: Callable[[Block], bool] = bool
) -> None:
    """With `pipelining`, moves over the back edge leave holes behind, which a further pass has to close."""
    order = region.order()
    region.graph.weigh(order)
    sets = AvSets(region, strategy, pipelining)
    finished: dict[Block, list[Node]] = {}
    if not pipelining:
        # A block that is more often run than the wanted ones must not lose its packets to them.
        hottest = max((block.count for block in order if wanted(block)), default=0.0)
        sets.scheduled.update(block for block in order if block.count > hottest)
    for block in order:
        if block in sets.lent:
            block.pending = pending_at(block)
        elif wanted(block):
            Fence(region, sets, block).run()
        sets.scheduled.add(block)
        finished[block] = block.nodes[:]
    if not pipelining:
        # Bookkeeping has made new blocks and lengthened finished ones.
        order = region.order()
        sets.scheduled.update(order)
        for block in order:
            if finished.get(block) != block.nodes and wanted(block):
                Fence(region, sets, block).run()


def pending_at(block: Block) -> Timings:
    """What the likeliest way into the block leaves in the pipeline."""
    if not block.predecessors:
        return ()
    return max(block.predecessors, key=lambda each: each.flow_to(block)).pending


class Fence:
    def __init__(self, region: Region, sets: AvSets, block: Block) -> None:
        self.region, self.sets, self.block = region, sets, block
        self.machine, self.strategy = region.machine, sets.strategy
        self.pending = pending_at(block)
        self.closed: set[Node] = set()  # in finished packets
        self.start = 0  # of the open packet; pipelining takes nodes away above it
        self.group: list[Node] = []  # the open packet, up to the fence
        self.control: list[Node] = []  # the open packet's branches or call, which stay below the fence
        self.packet: Packet | None = None
        self.jumps = self._needs_jump()  # still to be placed
        self.jumping = False  # in the open packet

    def _needs_jump(self) -> bool:
        block = self.block
        if len(block.successors) != 1 or not block.nodes or block.is_switch:
            return False
        return block.count < past_empty(block.successors[0]).count / 2 and block is not self.region.preheader

    def run(self) -> None:
        while self.jumps or self.start < len(self.block.nodes):
            self._fill_packet()
            self.pending = advance(self.pending, self.packet.write_stages if self.packet else ())
            self.closed.update(self.group, self.control)
            self._find_start()
            self.jumps &= not self.jumping
            self.group, self.control, self.packet, self.jumping = [], [], None, False
        self.block.pending = self.pending

    def _find_start(self) -> None:
        self.start = sum(node in self.closed for node in self.block.nodes)

    def _fill_packet(self) -> None:
        while True:
            if not self.control and not self.jumping:
                self._take_rest()
            self._take_second_branch()
            if self.packet and self.packet.is_full:
                return
            best = self._choose()
            if not (best and not best.expression.below) and self._raise_branch():
                continue
            if best is None:
                return
            self._issue(best)

    def _instructions(self) -> tuple[list[Instruction], list[Instruction]]:
        control = [node.instruction for node in self.control] + [self.machine.jump] * self.jumping
        return [node.instruction for node in self.group], control

    def _fits(self, instructions: list[Instruction]) -> Packet | None:
        packet = self.machine.packet(tuple(instructions), self.block.live_out)
        return None if packet is None or stall(self.pending, packet.read_stages) else packet

    def _take_rest(self) -> None:
        """Takes everything up to the next branch or call, or the block's end, if it all fits."""
        index = self.start + len(self.group)
        rest = []
        for node in self.block.nodes[index : index + self.machine.width]:
            rest.append(node)
            if node.instruction.kind is not Kind.PLAIN:
                break
        control = rest[-1:] if rest and rest[-1].instruction.kind is not Kind.PLAIN else []
        jumping = self.jumps and not control
        if not (rest or jumping) or len(self.group) + len(rest) > self.machine.width:
            return
        if not control and index + len(rest) < len(self.block.nodes):
            return
        instructions = [node.instruction for node in self.group + rest] + [self.machine.jump] * jumping
        if (packet := self._fits(instructions)) and not self._postpones(packet, rest):
            self.group += rest[: len(rest) - len(control)]
            self.control, self.packet, self.jumping = control, packet, jumping

    def _postpones(self, packet: Packet, rest: list[Node]) -> bool:
        """A fused branch ends the block a cycle sooner, but takes a slot that a load could use."""
        return packet.is_fused and self.strategy.passes_up("fusion", (self.group + rest)[-2].instruction)

    def _take_second_branch(self) -> None:
        """A successor of which only the branch is left can lend it to this packet."""
        if len(self.control) != 1 or self.control[0].instruction.kind is not Kind.BRANCH:
            return
        for successor in self.block.successors:
            lone = successor.branch and len(successor.nodes) == 1 and len(successor.predecessors) == 1
            if lone and successor not in self.sets.scheduled and not self.sets.pipelining:
                group, control = self._instructions()
                if packet := self._fits([*group, *control, successor.nodes[0].instruction]):
                    self.control.append(successor.nodes[0])
                    self.packet = packet
                    self.sets.lent.add(successor)
                    return

    def _raise_branch(self) -> bool:
        index = self.start + len(self.group)
        if not self.strategy.eager_branches or self.control or self.block in self.sets.scheduled:
            return False
        if not motion.can_raise_branch(self.region, self.block, index):
            return False
        if not self._fits([*self._instructions()[0], self.block.nodes[-1].instruction]):
            return False
        motion.raise_branch(self.region, self.block, index)
        self.sets.invalidate(self.region.settle())
        return True

    def _choose(self) -> Candidate | None:
        index = self.start + len(self.group)
        expressions = self.sets.at_fence(self.block, self.start, index).values()
        ready: list[Candidate] = []
        # What is far from urgent would only hold a register that the critical path may need.
        urgent = max((each.priority for each in expressions), default=0.0) - self.strategy.slack
        for expression in sorted(expressions, key=self._score, reverse=True):
            if expression.priority < urgent and expression.needs_renaming:
                continue
            if ready and (expression.below or len(ready) == LOOK_AHEAD):
                break
            if candidate := self._candidate(expression, index):
                ready.append(candidate)
        return self._look_ahead(ready) if len(ready) > 2 else next(iter(ready), None)

    def _score(self, expression: Expression) -> float:
        score = expression.priority * expression.usefulness
        if expression.needs_renaming:
            return score - 0.5
        return score + (0.0 if expression.below else OWN_FIRST if self.strategy.own_first else 0.5)

    def _look_ahead(self, ready: list[Candidate]) -> Candidate:
        """The most urgent candidate, unless it would keep out two others that are together worth more."""
        group, control = self._instructions()
        first = ready[0]
        shut_out = [each for each in ready[1:] if not self._fits([*group, first.form, each.form, *control])]
        for one, other in combinations(shut_out, 2):
            urgent = first.expression.priority > one.expression.priority + 1
            if not urgent and self._fits([*group, one.form, other.form, *control]):
                return one
        return first

    def _candidate(self, expression: Expression, index: int) -> Candidate | None:
        if expression.below and not speculation_pays(self.block, expression, self.strategy):
            return None
        if stall(self.pending, expression.instruction.read_stages):
            return None
        group, control = self._instructions()
        form, position, blocked = self._above_copies(expression, group)
        register = None
        if form.target & blocked or (form.target and self._is_overwritten(form, group)):
            if not (self.sets.renames and renaming_pays(self.region, expression, self.strategy)):
                return None
            taken = blocked | self.block.live_before(index) | union(each.defs for each in group)
            register = self._free_register(form.target, taken)
            if register is None or not (new_form := motion.renamed(self.machine, form, register)):
                return None
            form = new_form
        packet = self._fits([*group[:position], form, *group[position:], *control])
        paths = packet and motion.trace(self.block, expression)
        if not (packet and paths):
            return None
        return Candidate(expression, paths, form, register, position, packet)

    def _is_overwritten(self, form: Instruction, group: list[Instruction]) -> bool:
        """Whether the packet writes its result already, and not under the opposite guard."""
        opposite = form.guard and form.guard.inverted()
        return any(each.defs & form.target and not (opposite and each.guard == opposite) for each in group)

    def _above_copies(self, expression: Expression, group: list[Instruction]) -> tuple[Instruction, int, int]:
        """Substitution within the open packet: the form, its position, and where its result cannot go."""
        best = form, _, blocked = expression.instruction, len(group), expression.blocked
        if not any(each.steps and each.defs & form.reads for each in group):
            return best
        for position in reversed(range(len(group))):
            lifted = move_up(self.machine, form, group[position])
            blocked |= group[position].defs | group[position].uses
            if lifted is None or lifted.defs & ~lifted.target & blocked:
                break
            if lifted is not form:
                best = form, _, _ = lifted, position, blocked
        return best

    def _free_register(self, like: Register, taken: int) -> Register | None:
        return next((each for each in self.machine.registers_like(like) if not each & taken), None)

    def _issue(self, candidate: Candidate) -> None:
        index = self.start + candidate.position
        node = motion.move(
            self.region, candidate.paths, self.block, index, candidate.form, candidate.register
        )
        self.group.insert(candidate.position, node)
        self.packet = candidate.packet
        if candidate.expression.next_iteration:
            self.sets.pipelined.add(node)
        if candidate.register:
            motion.drop_copies(self.region, candidate.paths)
        if self.sets.pipelining:
            self._find_start()
        self.sets.invalidate(self.region.settle())
