"""The text of LLVM's machine IR, cut into functions, blocks and instructions."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from hotpave.schedule.targets.hexagon.accesses import ModuleFacts

BODY = "\nbody:             |\n"
LINE = re.compile(r"(?:(?P<results>[^=]*?) = )?(?:[a-z][-a-z]* )*(?P<opcode>[A-Z]\w*) ?(?P<operands>.*)")
OPERAND = re.compile(r'(?:"[^"]*"|\([^()]*\)|[^,])+')
WHOLE_PROBABILITY = 0x80000000


@dataclass
class BlockText:
    number: int
    attributes: str
    successors: dict[int, float] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)  # of a bundle, only the first


@dataclass(frozen=True)
class FunctionText:
    header: str
    body: str

    @cached_property
    def name(self) -> str:
        return self.header.split("\n", 1)[0].removeprefix("name:").strip().strip("'\"")

    def blocks(self) -> list[BlockText]:
        blocks: list[BlockText] = []
        for line in self.body.split("\n"):
            text = line.strip()
            if start := re.match(r"  bb\.(\d+)(.*):$", line):
                blocks.append(BlockText(int(start[1]), start[2]))
            elif text.startswith("successors:"):
                edges = re.findall(r"%bb\.(\d+)[^,(]*\((0x\w+)\)", text)
                blocks[-1].successors = {int(to): int(odds, 16) / WHOLE_PROBABILITY for to, odds in edges}
            elif text and text != "}" and not text.startswith("liveins:") and not line.startswith(" " * 6):
                blocks[-1].lines.append(text)
        return blocks

    def without_liveness(self) -> "FunctionText":
        """LLVM then asks for no live-in lists and no flags on operands, which printing does not need."""
        header = self.header.replace("tracksRegLiveness: true", "tracksRegLiveness: false")
        return FunctionText(header, self.body)

    def __str__(self) -> str:
        return f"---\n{self.header}{BODY}{self.body}\n...\n"


class ModuleText:
    def __init__(self, text: str) -> None:
        self.ir, *documents = text.split("\n---\n")
        parts = (document.removesuffix("\n").removesuffix("\n...").partition(BODY) for document in documents)
        self.functions = [FunctionText(header, _readable(body)) for header, _, body in parts]

    @cached_property
    def facts(self) -> ModuleFacts:
        return ModuleFacts(self.ir)

    def with_functions(self, functions: list[FunctionText]) -> str:
        return self.ir + "\n" + "".join(map(str, functions))


def _readable(body: str) -> str:
    """LLVM 22 refuses the tail calls that it writes itself."""
    return re.sub(r"(J2_jump (?!%bb)(?!.*implicit-def \$pc).*hexagoncsr)", r"\1, implicit-def $pc", body)


@dataclass
class Line:
    opcode: str
    explicit: list[str]  # results first, without flags
    implicit_uses: list[str]
    implicit_defs: list[str]
    clobbers: bool  # all that a callee may
    location: str
    memory: str


def parse_line(text: str) -> Line | None:
    head, _, memory = text.partition(" :: ")
    head, keyword, place = head.partition("debug-location ")
    match = LINE.fullmatch(head.rstrip(", "))
    if not match:
        return None
    line = Line(match["opcode"], [], [], [], False, keyword + place, memory)
    for operand in map(str.strip, OPERAND.findall(f"{match['results'] or ''},{match['operands']}")):
        register = re.fullmatch(r"[-a-z ]*\$(\w+)(?:\(tied-def \d+\))?", operand)
        if operand == "hexagoncsr":
            line.clobbers = True
        elif register and operand.startswith("implicit"):
            (line.implicit_defs if operand.startswith("implicit-def") else line.implicit_uses).append(
                register[1]
            )
        else:
            line.explicit.append(register[1] if register else operand)
    return line
