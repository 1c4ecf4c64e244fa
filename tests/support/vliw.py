"""Small Hexagon functions for the scheduler's tests: a notation, a random generator and an interpreter.

entry: r2 = load r0 4; p0 = cmpeq r2 r1; branch p0 found next
next:  if !p0 r0 = addi r0 8; goto entry
found: return
"""

import random
import re

from hotpave.schedule.extraction import extract
from hotpave.schedule.flow import Block, Function, compute_liveness, past_empty
from hotpave.schedule.loops import guess_counts
from hotpave.schedule.machine import Guard, Kind, union
from hotpave.schedule.memory import Access
from hotpave.schedule.targets.hexagon import instructions
from hotpave.schedule.targets.hexagon.description import CALLER_SAVED, NAMES, REGISTERS
from hotpave.schedule.targets.hexagon.machine import Hexagon

MACHINE = Hexagon()
WORD = 0xFFFFFFFF
RESULTS = [REGISTERS[f"r{number}"] for number in range(3)]
OPCODES = {
    "copy": "A2_tfr",
    "set": "A2_tfrsi",
    "add": "A2_add",
    "addi": "A2_addi",
    "andi": "A2_andir",
    "xor": "A2_xor",
    "mpy": "M2_mpyi",
    "mac": "M2_maci",
    "mux": "C2_mux",
    "cmpeq": "C2_cmpeq",
    "cmpgtu": "C2_cmpgtu",
    "cmpeqi": "C2_cmpeqi",
    "tstbit": "S2_tstbit_i",
    "load": "L2_loadri_io",
    "loadinc": "L2_loadri_pi",
    "store": "S2_storeri_io",
}
WORDS = {opcode: word for word, opcode in OPCODES.items()}
MEANINGS = {
    "A2_tfr": lambda a: a,
    "A2_tfrsi": lambda a: a,
    "A2_add": lambda a, b: a + b,
    "A2_addi": lambda a, b: a + b,
    "A2_andir": lambda a, b: a & b,
    "A2_zxtb": lambda a: a & 255,
    "A2_xor": lambda a, b: a ^ b,
    "M2_mpyi": lambda a, b: a * b,
    "M2_maci": lambda a, b, c: a + b * c,
    "C2_or": lambda a, b: a | b,
    "C2_mux": lambda p, a, b: a if p else b,
    "C2_muxir": lambda p, a, constant: a if p else constant,
    "C2_muxri": lambda p, b, constant: constant if p else b,
    "C2_muxii": lambda p, a, b: a if p else b,
    "C2_cmpeq": lambda a, b: a == b & WORD,
    "C2_cmpeqi": lambda a, b: a == b & WORD,
    "C2_cmpgtu": lambda a, b: a > b,
    "S2_tstbit_i": lambda a, bit: a >> bit & 1,
}
RETURN = instructions.transfer(
    "PS_jmpret", Kind.LEAVE, "PS_jmpret $r31, implicit-def $pc", (1 << 31,), union(RESULTS), 0
)
CALL = instructions.transfer("J2_call", Kind.CALL, "J2_call @f", (), RESULTS[0], CALLER_SAVED & 0x10000FF00)


def instruction(text):
    if text in ("return", "call"):
        return RETURN if text == "return" else CALL
    match = re.fullmatch(r"(?:if (!?)(p\d) )?(?:(.*) = )?(volatile )?(\w+) (.*)", text)
    negated, predicate, results, volatile, word, operands = match.groups()
    guard = predicate and Guard(REGISTERS[predicate], not negated)
    results = tuple(REGISTERS[name] for name in (results or "").split())
    sources = tuple(REGISTERS[name] for name in operands.split() if name in REGISTERS)
    constants = tuple(int(number) for number in operands.split() if number not in REGISTERS)
    access = Access(ordered=bool(volatile)) if word.startswith(("load", "store")) else None
    return instructions.make(
        OPCODES[word], results, sources, constants, guard, bool(guard and results), access
    )


def spell(made):
    if made.kind is not Kind.PLAIN:
        return f"branch {NAMES[made.reads]}" if made.kind is Kind.BRANCH else made.kind.name.lower()
    guard = f"if {'' if made.guard.sense else '!'}{NAMES[made.guard.predicate]} " if made.guard else ""
    results = " ".join(NAMES[each] for each in made.results) + " = " if made.results else ""
    operands = [NAMES[each] for each in made.sources] + [str(each) for each in made.constants]
    return f"{guard}{results}{WORDS.get(made.opcode, made.opcode)} {' '.join(operands)}"


def spelled(block):
    return [spell(node.instruction) for node in block.nodes]


def parse(text):
    """The function, and its blocks by name. A branch may end with the odds of its first target."""
    rows = dict(map(str.strip, line.split(":")) for line in text.strip().splitlines())
    blocks = {name: Block() for name in rows}
    for name, row in rows.items():
        for statement in map(str.strip, row.split(";")):
            word, *rest = statement.split()
            if word == "goto":
                blocks[name].link(blocks[rest[0]])
            elif word == "branch":
                odds = float(rest[3]) if len(rest) > 3 else 0.5
                blocks[name].append(MACHINE.branch(REGISTERS[rest[0]]))
                blocks[name].link(blocks[rest[1]], odds)
                blocks[name].link(blocks[rest[2]], 1 - odds)
            else:
                blocks[name].append(instruction(statement))
    start = Block()
    start.link(next(iter(blocks.values())))
    function = Function("f", [start])
    guess_counts(function.blocks())
    compute_liveness(function.blocks())
    return function, blocks


def region_of(text, outside=("out",), header=None):
    """A region of all blocks but those `outside`, and its blocks in their order, entries left out."""
    _, blocks = parse(text)
    region = extract(
        MACHINE, [block for name, block in blocks.items() if name not in outside], blocks.get(header)
    )
    return region, [block for block in region.order() if block not in region.entries]


def random_function(seed):
    """Nested branches and counted loops over few registers, with pointers that often meet."""
    generator = _Generator(random.Random(seed))
    generator.sequence(depth=0)
    generator.lines[-1].append("return")
    return "\n".join(f"b{number}: {'; '.join(line)}" for number, line in enumerate(generator.lines))


class _Generator:
    def __init__(self, chance):
        self.chance, self.lines = chance, [[]]

    def new_block(self):
        self.lines.append([])
        return len(self.lines) - 1

    def statement(self):
        pick = self.chance.choice
        a, b, c = (f"r{self.chance.randrange(5)}" for _ in range(3))
        pointer, other, offset, p = (
            pick(("r5", "r6")),
            pick(("r5", "r6")),
            pick((0, 4, 8)),
            pick(("p0", "p1")),
        )
        guard = pick(("", "", "", f"if {p} ", f"if !{p} "))
        return pick((
            f"{guard}{a} = copy {b}",
            f"{guard}{a} = set {offset}",
            f"{guard}{a} = add {b} {c}",
            f"{guard}{a} = addi {b} {offset + 1}",
            f"{a} = xor {b} {c}",
            f"{a} = mpy {b} {c}",
            f"{a} = mac {a} {b} {c}",
            f"{a} = mux {p} {b} {c}",
            f"if {p} {a} = copy {b}; if !{p} {a} = {pick((f'copy {c}', 'set 7', f'addi {c} 1'))}",
            f"{p} = cmpgtu {a} {b}",
            f"{guard}{a} = load {pointer} {offset}",
            f"{a} = load {pointer} {offset}",
            f"{guard}{a} {pointer} = loadinc {pointer} 4",
            f"{guard}store {pointer} {a} {offset}",
            f"store {pointer} {a} {offset}; {b} = load {other} {pick((0, 4))}; {b} = mpy {b} {b}; {c} = mpy {b} {c}",
            f"{pointer} = {pick((f'copy {other}', f'addi {other} 4', f'andi {a} 28'))}",
            pick(("call", f"{a} = volatile load {pointer} 0", f"{a} = copy {b}")),
        ))  # fmt: skip

    def sequence(self, depth):
        for _ in range(self.chance.randint(1, 3)):
            self.lines[-1] += [self.statement() for _ in range(self.chance.randint(1, 4))]
            if depth < 2 and len(self.lines) < 12:
                self.chance.choice((self.conditional, self.loop))(depth + 1)

    def test(self):
        p, a = self.chance.choice(("p0", "p1")), f"r{self.chance.randrange(5)}"
        self.lines[-1] += self.chance.choice(([f"{p} = tstbit {a} 0"], [f"{p} = cmpgtu {a} r1"], []))
        return len(self.lines) - 1, p, self.chance.choice((0.01, 0.3, 0.5, 0.9))

    def conditional(self, depth):
        head, predicate, odds = self.test()
        ends, targets = [], []
        for _ in range(self.chance.randint(1, 2)):
            targets.append(self.new_block())
            self.sequence(depth)
            ends.append(len(self.lines) - 1)
        join = self.new_block()
        self.lines[head].append(f"branch {predicate} b{targets[0]} b{[*targets, join][1]} {odds}")
        for end in ends:
            self.lines[end].append(f"goto b{join}")

    def loop(self, depth):
        counter = f"r{15 + depth}"
        self.lines[-1] += [f"{counter} = set {self.chance.randint(1, 5)}", f"goto b{len(self.lines)}"]
        header = self.new_block()
        self.sequence(depth)
        after = len(self.lines)
        if self.chance.random() < 0.5:
            block, predicate, _ = self.test()
            after = self.new_block() + 1
            self.lines[block].append(f"branch {predicate} b{after} b{after - 1} 0.05")
            self.lines[-1].append(self.statement())
        self.lines[-1] += [f"{counter} = addi {counter} -1", f"p2 = cmpeqi {counter} 0"]
        self.lines[-1].append(f"branch p2 b{after} b{header} 0.1")
        self.new_block()


class State:
    """What a run leaves behind. Memory has a value everywhere, and notes where it was touched."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.registers = {1 << number: chance.randrange(16) for number in range(32)}
        self.registers |= {REGISTERS[name]: 4 * chance.randrange(3) for name in ("r5", "r6")}
        self.registers |= {REGISTERS[f"p{number}"]: chance.randrange(2) for number in range(4)}
        self.memory, self.touched, self.events = {}, set(), []

    def outcome(self):
        return [self.registers[each] for each in RESULTS], self.memory, self.events

    def _load(self, address, made):
        self.touched.add(address)
        self.events += [address] * made.access.ordered
        return self.memory.get(address, address * 2654435761 >> 7 & 63)

    def effects(self, made, read):
        """The registers that it writes, given a way to read them. Memory changes at once."""
        if made.kind is Kind.CALL:
            self.events.append((self.registers[RESULTS[0]], dict(self.memory)))
            return {register: 1 for register in self.registers if register & made.defs}
        if made.guard and bool(read(made.guard.predicate)) != made.guard.sense:
            return {}
        values = [*map(read, made.sources), *made.constants]
        if made.opcode == "S2_storeri_io":
            self.touched.add(values[0] + values[2] & WORD)
            self.memory[values[0] + values[2] & WORD] = values[1]
            return {}
        if made.opcode == "L2_loadri_io":
            results = [self._load(sum(values) & WORD, made)]
        elif made.opcode == "L2_loadri_pi":
            results = [self._load(values[0], made), sum(values)]
        else:
            results = [MEANINGS[made.opcode](*values)]
        return {register: int(value) & WORD for register, value in zip(made.results, results, strict=True)}


def run_in_sequence(function, seed):
    state, block = State(seed), function.anchors[0]
    while block.successors or block.nodes:
        for node in block.nodes:
            if node.instruction.kind is Kind.LEAVE and _returns(node.instruction, state.registers.get):
                return state
            if node.instruction.kind in (Kind.PLAIN, Kind.CALL):
                state.registers |= state.effects(node.instruction, state.registers.get)
        block = block.successors[bool(block.branch) and not state.registers[block.branch.reads]]
    raise AssertionError("control ran off the end")


def run_in_packets(function, strips, seed):
    """As the processor would: each operation reads the old registers, but for its `.new` operands."""
    state, at = State(seed), 0
    assert strips[0].block is past_empty(function.anchors[0])
    groups = [group for strip in strips for group in strip.groups]
    starts = {strip.block: groups.index(strip.groups[0]) for strip in strips}
    for _ in range(100_000):
        target = _run_packet(state, groups[at])
        if target == "return":
            return state
        at = starts[target] if target else at + 1
    raise AssertionError("it does not end")


def _run_packet(state, group):
    old, exits, target = dict(state.registers), iter(group.exits), None
    for operation in group.packet.operations:
        made, flags = operation.instruction, operation.opcode.flags
        fresh = set()
        if "new_predicate" in flags:
            fresh.add(made.guard.predicate if made.guard else made.read_stages[0][0])
        if "new_value" in flags:
            fresh.add(made.sources[-1 if made.stores or "cmplt" in operation.opcode.name else 0])

        def read(register, fresh=fresh):
            return (state.registers if register in fresh else old)[register]

        if made.kind is Kind.LEAVE:
            target = "return" if _returns(made, read) else None
        elif "branch" in flags:
            way = next(exits)
            outcome = None if made.kind is Kind.JUMP else bool(_tested(state, made, read))
            target = target or (way.target if outcome == way.sense else None)
        else:
            state.registers |= state.effects(made, read)
    return target


def _returns(made, read):
    return made is RETURN or bool(read(made.read_stages[0][0])) == made.opcode.endswith("t")


def _tested(state, made, read):
    return read(made.reads) if made.kind is Kind.BRANCH else state.effects(made, read)[made.target]
