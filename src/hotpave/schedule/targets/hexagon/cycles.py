"""The cycle model: each packet that ran, plus the stalls that LLVM's latencies give for the one before it.

It reads the linked program, so it treats LLVM's code, ours and the C library alike.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from hotpave import toolchain
from hotpave.model.errors import ToolError
from hotpave.schedule.machine import Timings, advance, stall
from hotpave.schedule.model import Cycles, PacketRow
from hotpave.schedule.targets.hexagon.description import REGISTERS, opcodes
from hotpave.schedule.targets.hexagon.qemu_trace import Trace
from hotpave.schedule.targets.hexagon.tools import MC_FLAGS

NOP_PACKET = bytes.fromhex("00c0007f")
INSTRUCTION = re.compile(r"<MCInst (\d+)((?: <MCOperand (?:Reg|Expr|Imm):[^>]*>)*)>")
LIBRARY = "(without a name)"


@dataclass(frozen=True)
class Decoded:
    text: tuple[str, ...]
    read_stages: Timings
    write_stages: Timings


class Executable:
    def __init__(self, path: Path) -> None:
        from elftools.elf.elffile import ELFFile

        with path.open("rb") as file:
            elf = ELFFile(file)  # type: ignore[no-untyped-call,unused-ignore]
            code = [part for part in elf.iter_segments("PT_LOAD") if part["p_flags"] & 1]
            self._code = [(part["p_vaddr"], part.data()) for part in code]
        rows = toolchain.run("llvm-nm", "--numeric-sort", "--defined-only", path).decode(errors="replace")
        symbols = [(int(at, 16), name) for at, name in re.findall(r"^(\w+) [tTW] (.*)$", rows, re.M)]
        self.addresses = {name: address for address, name in symbols}
        self._functions = [(0, LIBRARY), *(each for each in symbols if not each[1].startswith("hotpave."))]

    def function_at(self, address: int) -> str:
        return self._functions[bisect_right(self._functions, address, key=lambda each: each[0]) - 1][1]

    def packet_at(self, address: int) -> bytes:
        for start, code in self._code:
            if start <= address < start + len(code):
                end = at = address - start
                while end - at < 12 and code[end + 1] >> 6 not in (0b00, 0b11):
                    end += 4
                return bytes(code[at : end + 4])
        return NOP_PACKET  # qemu's own code, for returning from a signal

    def packets_in(self, start: int, end: int) -> list[int]:
        addresses = []
        while start < end:
            addresses.append(start)
            start += len(self.packet_at(start))
        return addresses


def decode(packets: Iterable[bytes]) -> dict[bytes, Decoded]:
    distinct = list(dict.fromkeys((NOP_PACKET, *packets)))
    listing = "\n".join(" ".join(f"{byte:#x}" for byte in packet) for packet in distinct).encode()
    output = toolchain.run("llvm-mc", *MC_FLAGS, "-disassemble", "-show-inst", stdin=listing).decode()
    chunks = output.split("\t{\n")[1:]
    if len(chunks) != len(distinct) or f"<MCInst {opcodes()['A2_nop'].number}>" not in chunks[0]:
        raise ToolError("this LLVM does not decode the program as the Hexagon description expects")
    by_number = {opcode.number: opcode for opcode in opcodes().values()}
    decoded = {}
    for packet, chunk in zip(distinct, chunks, strict=True):
        reads: list[tuple[int, int]] = []
        writes: list[tuple[int, int]] = []
        for number, fields in INSTRUCTION.findall(chunk):
            opcode = by_number.get(int(number))
            operands = re.findall(r"<MCOperand \w+:([^>]*)>", fields)
            for index, (operand, stage) in enumerate(
                zip(operands, opcode.stages if opcode else (), strict=False)
            ):
                if opcode and operand.lower() in REGISTERS:
                    (writes if index < opcode.results else reads).append((REGISTERS[operand.lower()], stage))
        text = tuple(line.strip() for line in chunk.partition("\t}")[0].splitlines())
        decoded[packet] = Decoded(text, tuple(reads), tuple(writes))
    return decoded


class Execution:
    """One program's runs."""

    def __init__(self, executable: Executable, trace: Trace) -> None:
        self.executable = executable
        self.steps = _steps(executable, trace)
        self.counts: Counter[int] = Counter()
        for (_, address), count in self.steps.items():
            self.counts[address] += count
        code = {address: executable.packet_at(address) for address in self.counts}
        decoded = decode(code.values())
        self._packets = {address: decoded[packet] for address, packet in code.items()}
        self._stalls: Counter[int] = Counter()
        for (before, address), count in self.steps.items():
            pending = advance((), self._packets[before].write_stages) if before in code else ()
            self._stalls[address] += count * stall(pending, self._packets[address].read_stages)

    def by_function(self) -> Mapping[str, Cycles]:
        packets: Counter[str] = Counter()
        stalls: Counter[str] = Counter()
        for address, count in self.counts.items():
            name = self.executable.function_at(address)
            packets[name] += count
            stalls[name] += self._stalls[address]
        return {name: Cycles(packets=packets[name], stalls=stalls[name]) for name in packets}

    def total(self) -> Cycles:
        return Cycles(packets=self.counts.total(), stalls=self._stalls.total())

    def listing(self, function: str) -> list[PacketRow]:
        """The packets that ran, in their order."""
        return [
            PacketRow(count=self.counts[at], stalls=self._stalls[at], instructions=self._packets[at].text)
            for at in sorted(self.counts)
            if self.executable.function_at(at) == function
        ]


def _steps(executable: Executable, trace: Trace) -> Counter[tuple[int, int]]:
    """How often each packet ran right after each other."""
    packets = {start: executable.packets_in(start, end) for start, end in trace.ends.items()}
    runs: Counter[int] = Counter()
    steps: Counter[tuple[int, int]] = Counter()
    for (before, start), count in trace.pairs.items():
        steps[packets[before][-1] if before else 0, start] += count
        runs[start] += count
    for start, count in runs.items():
        for step in pairwise(packets[start]):
            steps[step] += count
    return steps
