"""Puts a probe in every machine block, and reads the paths that runtime/probes/paths.c counted."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hotpave.layout.listing import Block, MachineFunction, edited
from hotpave.layout.targets import Target

Path = tuple[int, ...]

LONGEST_PATH = 5
_FRESH = 1 << 30
_BANK = 1 << 16
_SIZES = ".hotpave.sizes"
_ENTRY = np.dtype([("key", "u8"), ("history", "u8"), ("count", "u8"), ("site", "u4"), ("switches", "u4")])
_LEAST_SLOTS, _MOST_SLOTS, _SLOTS_A_BLOCK = 1 << 16, 1 << 20, 16


@dataclass(eq=False)
class PathProfile:
    function: MachineFunction
    sizes: Mapping[int, int]
    """Of each block, in bytes, without the branches that end it."""
    paths: Counter[Path] = field(default_factory=Counter)
    """Each run of a block is counted once, with the blocks that came just before it."""
    switches: Counter[Path] = field(default_factory=Counter)
    """How often an edge was taken when the previous run of its target had come by another."""

    @cached_property
    def counts(self) -> Counter[int]:
        counts = Counter[int]()
        for path, count in self.paths.items():
            counts[path[-1]] += count
        return counts

    def after(self, path: Path) -> Counter[int]:
        """Where control went after this path, or else after the longest end of it that was seen."""
        ends = (path[start:] for start in range(max(len(path) - LONGEST_PATH + 1, 0), len(path)))
        return next((self._following[end] for end in ends if end in self._following), Counter())

    @cached_property
    def _following(self) -> dict[Path, Counter[int]]:
        following = defaultdict[Path, Counter[int]](Counter)
        for path, count in self.paths.items():
            for start in range(len(path) - 1):
                following[path[start:-1]][path[-1]] += count
        return dict(following)


class Probes:
    """The probes of one binary. A function's sites share their upper bits, so a history needs only the lower."""

    def __init__(self, functions: Sequence[MachineFunction]) -> None:
        self._first: dict[MachineFunction, int] = {}
        self._sites: dict[int, tuple[MachineFunction, int]] = {}
        self._sizes: dict[MachineFunction, dict[int, int]] = {}
        site = 1
        for function in functions:
            if not site % _BANK or site % _BANK + len(function.placed) > _BANK:
                site += -site % _BANK + 1
            self._first[function] = site
            self._sites |= {site + index: (function, b.id) for index, b in enumerate(function.placed)}
            site += len(function.placed)
        wanted = 1 << (_SLOTS_A_BLOCK * len(self._sites)).bit_length()
        self.slots = min(max(wanted, _LEAST_SLOTS), _MOST_SLOTS)
        self.words = (self.slots + 1) * _ENTRY.itemsize // 8

    def insert(self, listing: str, functions: Sequence[MachineFunction], target: Target) -> str:
        """The probed listing also has the assembler measure the blocks, for `note_sizes`."""
        edits, sizes = [], [f'\t.section {_SIZES},"e",%progbits\n']
        for function in functions:
            for site, block in enumerate(function.placed, self._first[function]):
                edits += _probes_of(function, block, site)
                sizes.append(f"\t.long .Lhotpave_exit{site}-.Lhotpave_body{site}\n")
        probed = edited(listing, edits) + "".join(sizes)
        if target.short_branch:
            probed = target.short_branch.sub(r"\1.+8\n\tb .+8\n\tb \2", probed)
        return probed

    def note_sizes(self, functions: Sequence[MachineFunction], probed_object: bytes) -> None:
        from elftools.elf.elffile import ELFFile

        section = ELFFile(io.BytesIO(probed_object)).get_section_by_name(_SIZES)
        assert section is not None
        sizes = iter(np.frombuffer(section.data(), np.uint32).tolist())
        for function in functions:
            self._sizes[function] = {block.id: next(sizes) for block in function.placed}

    def read(self, words: NDArray[np.uint64]) -> tuple[list[PathProfile], int]:
        """The profiles of the functions that ran, and how many runs of blocks found the table full."""
        table = words[: self.words].view(_ENTRY)
        profiles = {function: PathProfile(function, sizes) for function, sizes in self._sizes.items()}
        # Where an entry lies depends on which thread came first.
        used = sorted(table[table["site"] != 0][["site", "history", "count", "switches"]].tolist())
        for site, history, count, switches in used:
            profile = profiles[self._sites[site][0]]
            path = tuple(self._backwards(site, history))[::-1]
            profile.paths[path] += count
            profile.switches[path[-2:]] += switches
        return [profiles[each] for each in self._first if profiles[each].paths], int(table["count"][-1])

    def _backwards(self, site: int, history: int) -> Iterator[int]:
        """Stops at a step that is no edge: two stacks may by chance share a word of the shadow."""
        function, block = self._sites[site]
        yield block
        while history:
            owner, earlier = self._sites.get(site - site % _BANK + history % _BANK, (None, 0))
            if owner is not function:
                return
            if block not in function.successors[earlier] and not function.blocks[earlier].jumps_indirectly:
                return
            yield earlier
            block, history = earlier, history // _BANK


def _probes_of(function: MachineFunction, block: Block, site: int) -> list[tuple[int, int, str]]:
    target = function.target
    fresh = block.id == function.entry or block.is_landing_pad
    first = target.probe("hotpave_path_enter", site | _FRESH * fresh) + f".Lhotpave_body{site}:\n"
    last = f".Lhotpave_exit{site}:\n"
    goes_on = function.successors[block.id] or block.jumps_indirectly
    if goes_on and (block.has_inline_assembly or target.moves_stack.search(block.code)):
        last += target.probe("hotpave_path_resume", site)
    return [(block.body, block.body, first), (block.exit, block.exit, last)]
