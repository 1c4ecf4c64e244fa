"""Reads the machine blocks in the assembly that `llc -basic-block-address-map` prints.

Each block there ends in a label `.LBB_END…`, and after each function comes a table that gives, in the same
order, the id of each block and a few facts about it. Ids are what LLVM takes orders in.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from hotpave.layout.targets import Target
from hotpave.toolchain.cache import digest

_BEGIN = re.compile(r"\n\.Lfunc_begin\d+:\n")
_BLOCK_END = re.compile(r"\n\.LBB_END\d+_\d+:\n")
_SIZE = re.compile(r"\n\t\.size\t(.+), \.Lfunc_end\d+-")
_MAP = re.compile(
    r"\n\t\.section\t\.llvm_bb_addr_map,\"\w+\",.llvm_bb_addr_map,([^,\n]+).*"
    r"((?:\n(?!\t\.(?:section|text)\b).*)*)"
)
_MAP_ENTRY = re.compile(
    r"\t\.(?:byte|ascii)\t(\d+|\".*\") +(?:#|//) BB id\n(?:.*\n)*?\t\.uleb128 \.LBB_END.*\n\t\.byte\t(\d+)"
)
_LOCAL_LABEL = re.compile(r"\.L[\w.$]+")
_RETURNS, _LANDING_PAD, _FALLS_THROUGH, _INDIRECT = 1, 4, 8, 16


@dataclass(frozen=True)
class Block:
    id: int
    start: int
    """This and the next three are offsets in the listing."""
    body: int
    """Of the first instruction that a probe may come before."""
    exit: int
    """Of the branches that end it."""
    end: int
    label: str
    code: str
    """Its instructions before `exit`, one a line."""
    branches: tuple[str, ...]
    facts: int
    has_inline_assembly: bool
    has_own_labels: bool
    """Around a call that may throw, or in inline assembly."""
    changes_frame: bool
    is_address_taken: bool

    @property
    def returns(self) -> bool:
        return bool(self.facts & _RETURNS)

    @property
    def is_landing_pad(self) -> bool:
        return bool(self.facts & _LANDING_PAD)

    @property
    def jumps_indirectly(self) -> bool:
        return bool(self.facts & _INDIRECT)


@dataclass(frozen=True, eq=False)
class MachineFunction:
    symbol: str
    section: str
    target: Target
    listing: str
    start: int
    table: str

    @cached_property
    def blocks(self) -> dict[int, Block]:
        """By id, as LLVM placed them."""
        return {block.id: block for block in self.placed}

    @cached_property
    def placed(self) -> list[Block]:
        """A clone has the id of its original."""
        blocks, start = [], self.start
        ends = _BLOCK_END.finditer(self.listing, start - 1)
        for (number, facts), end in zip(_MAP_ENTRY.findall(self.table), ends, strict=False):
            blocks.append(_read_block(self, _uleb128(number), int(facts), start, end.start() + 1))
            start = end.end()
        return blocks

    @cached_property
    def successors(self) -> dict[int, tuple[int, ...]]:
        """By direct branches, and last by falling through."""
        labels = {block.label: block.id for block in self.placed}
        found = {}
        for block, following in zip(self.placed, [*self.placed[1:], None], strict=True):
            targets = [labels[word] for each in block.branches if (word := each.split()[-1]) in labels]
            targets += [following.id] if following and block.facts & _FALLS_THROUGH else []
            found[block.id] = tuple(dict.fromkeys(targets))
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Leaves out local labels, whose numbers depend on the functions before."""
        parts = (f"{b.id} {self.successors[b.id]} {b.code} {b.branches}" for b in self.placed)
        return digest(_LOCAL_LABEL.sub("", "\n".join(parts)))[:16]

    @property
    def entry(self) -> int:
        return self.placed[0].id


def functions_in(listing: str, target: Target) -> Iterator[MachineFunction]:
    position = 0
    for table in _MAP.finditer(listing):
        begin, size = (pattern.search(listing, position, table.start()) for pattern in (_BEGIN, _SIZE))
        position = table.end()
        if begin and size:
            yield MachineFunction(size[1], table[1], target, listing, begin.end(), table[2])


def edited(listing: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replaces each span by its text, and takes out the tables of blocks."""
    parts, position = list[str](), 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        parts += (listing[position:start], text)
        position = end
    return _MAP.sub("", "".join([*parts, listing[position:]]))


def _uleb128(printed: str) -> int:
    if printed.isdigit():
        return int(printed)
    encoded = printed[1:-1].encode("latin-1").decode("unicode_escape")
    return sum((ord(byte) & 0x7F) << 7 * index for index, byte in enumerate(encoded))


def _read_block(function: MachineFunction, number: int, facts: int, start: int, end: int) -> Block:
    target, text = function.target, function.listing[start:end]
    opening, closing = f"\t{target.comment}APP", f"\t{target.comment}NO_APP"
    instructions: list[tuple[int, str]] = []
    label, position = "", start
    inline = own_labels = changes_frame = False
    for line in text.split("\n"):
        if inline:
            inline = line != closing
            own_labels |= line[:1] not in ("\t", " ", "")
            instructions.append((position, " " + line.strip()))
        elif line == opening:
            inline = True
            instructions.append((position, " "))
        elif line.startswith(".LBB"):
            label = label or line.partition(":")[0]
        elif line.startswith("\t.cfi_"):
            changes_frame |= bool(instructions)
        elif line[:1] == "\t" and line[1:2].isalpha():
            instructions.append((position, line.partition(target.comment)[0].strip()))
        position += len(line) + 1
    first = int(bool(instructions and target.landing.match(instructions[0][1])))
    last = len(instructions)
    while last > first and target.branch.match(instructions[last - 1][1]):
        last -= 1
    offsets = [*(offset for offset, _ in instructions), end]
    return Block(
        id=number,
        start=start,
        body=offsets[first],
        exit=offsets[last],
        end=end,
        label=label,
        code="\n".join(code for _, code in instructions[:last]),
        branches=tuple(code for _, code in instructions[last:]),
        facts=facts,
        has_inline_assembly=opening in text,
        has_own_labels=own_labels or "EH_LABEL" in text,
        changes_frame=changes_frame,
        is_address_taken="Block address taken" in text or "Inline asm indirect target" in text,
    )
