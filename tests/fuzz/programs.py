"""Where programs come from. Each runs as `PROGRAM SEED`, and seed 1 is its training input."""

import importlib
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random

from fuzz import loops

KERNELS = sorted(path.stem for path in (Path(__file__).parent.parent / "support/kernels").glob("[!_]*.py"))
SOURCES = ("loops", "csmith", *KERNELS)
HARNESS = Path(__file__).with_name("harness.c")

_SMALL_CSMITH = (
    "--max-funcs 3 --max-block-depth 3 --max-block-size 3 --max-expr-complexity 4 --max-array-dim 2 "
    "--no-packed-struct --no-unions --no-volatile-pointers --concise"
)


@dataclass(frozen=True)
class Case:
    source: str
    text: str
    flags: tuple[str, ...] = ()
    harnessed: bool = False
    """Whether harness.c is its main program."""
    language: str = "c"


def source_of(seed):
    """Most are loops, which cost least and give the passes most to do."""
    turn, place = divmod(seed, 16)
    return {7: "csmith", 15: KERNELS[turn % len(KERNELS)]}.get(place, "loops")


def generator_of(name):
    """The source that gives a pass most to do."""
    own = name.replace("-", "_")
    return own if own in KERNELS else "loops"


def generate(source, seed):
    if source == "csmith":
        return Case(source, _csmith(seed), ("-I/usr/include/csmith",))
    if source == "loops":
        random = Random(f"flags {seed}")
        chances = {"-g": 0.15, "-fexceptions": 0.3, "-fwrapv": 0.1}
        flags = tuple(flag for flag, chance in chances.items() if random.random() < chance)
        return Case(source, loops.program(seed), flags, harnessed=True)
    generator = importlib.import_module(f"support.kernels.{source}")
    return Case(source, generator.program(seed), language=getattr(generator, "LANGUAGE", "c"))


def _csmith(seed):
    """Csmith's programs read no input, so the argument is made to disturb their integer variables."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["csmith", "--seed", str(seed), *_SMALL_CSMITH.split()]
        text = subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True).stdout
    variables = re.findall(r"^static u?int\d+_t (g_\d+) = ", text, re.MULTILINE)
    disturb = "".join(
        f"{name} ^= (argv[1][0] - '1') * 0x9e3779b97f4a7c15u >> {index * 13 % 64}; "
        for index, name in enumerate(variables)
    )
    before, call, after = text.rpartition("func_1();")
    return before + disturb + call + after
