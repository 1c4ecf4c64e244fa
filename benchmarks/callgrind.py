"""Counts the branches that an x86-64 program's own code takes, with callgrind."""

import re
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import inputs
from hotpave import toolchain
from hotpave.model.errors import HotpaveError, last_lines

_OPTIONS = (
    "--tool=callgrind --collect-jumps=yes --dump-instr=yes --dump-line=no "
    "--compress-pos=no --compress-strings=no --skip-plt=no"
)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(?:notrack\s+|rep\s+)?(\w+)", re.MULTILINE)
# Callgrind names no file for code outside the section .text, where BOLT puts some, and gives its address in memory.
_NO_FILE, _LOAD_ADDRESS = "???", 0x108000


@dataclass(frozen=True)
class Branches:
    taken: int
    """Conditional branches that were taken, and all jumps, be they direct or indirect."""
    calls_and_returns: int
    instructions: int
    output: bytes


def count_branches(command: str, program: Path) -> Branches:
    with tempfile.TemporaryDirectory(prefix="callgrind-") as scratch:
        counts, binary = (Path(scratch).resolve() / name for name in ("counts", "program"))
        # Debian 12's valgrind gives up on DWARF 5.
        toolchain.run("llvm-objcopy", "--strip-debug", program, binary)
        valgrind = f"valgrind {_OPTIONS} --callgrind-out-file={shlex.quote(str(counts))} {{bin}}"
        script = inputs.fill(command.replace("{bin}", valgrind), binary, Path(scratch))
        done = subprocess.run(["sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise HotpaveError(f"`{script}` failed:{last_lines(done.stderr)}")
        ran, left = Counter[int](), Counter[int]()
        for address, times_run, times_left in _events(counts.read_text(), binary):
            ran[address] += times_run
            left[address] += times_left
    names = _mnemonics(program)
    ran = Counter({address: count for address, count in ran.items() if address in names})
    jumps = [address for address in ran if names[address].startswith("j")]
    return Branches(
        taken=sum((ran if names[address].startswith("jmp") else left)[address] for address in jumps),
        calls_and_returns=sum(n for address, n in ran.items() if names[address].startswith(("call", "ret"))),
        instructions=ran.total(),
        output=done.stdout,
    )


def _events(text: str, binary: Path) -> Iterator[tuple[int, int, int]]:
    """An address, how often it ran, and how often it branched. To callgrind, a branch to `f.cold` is a call."""
    base, branched = None, None
    for line in text.splitlines():
        if line.startswith("ob="):
            base = {str(binary): 0, _NO_FILE: _LOAD_ADDRESS}.get(line[3:])
        elif line.startswith(("jump=", "jcnd=", "calls=")):
            branched = int(re.split("[=/ ]", line)[1])
        elif line.startswith("0x"):
            address, *cost = line.split()
            if base is not None:
                ran = int(cost[0]) if branched is None and cost else 0
                yield int(address, 16) - base, ran, branched or 0
            branched = None


def _mnemonics(binary: Path) -> dict[int, str]:
    sections = toolchain.run("llvm-objdump", "-d", "--no-show-raw-insn", binary).decode().split("of section ")
    code = "".join(section for section in sections if not section.startswith((".plt", ".iplt")))
    return {int(address, 16): name for address, name in _INSTRUCTION.findall(code)}
