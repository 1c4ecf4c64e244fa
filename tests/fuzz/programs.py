"""Where programs come from. Each runs as `PROGRAM SEED`, and seed 1 is its training input."""

import importlib
import platform
import re
import subprocess
import tempfile
from pathlib import Path

from fuzz import assembly, floating, library, loops, memory, several_files, threads
from fuzz.cases import Case, File

HOST = platform.machine()
_KERNEL_FILES = (Path(__file__).parent.parent / "support/kernels").glob("*.py")
KERNELS = sorted(path.stem for path in _KERNEL_FILES if "\ndef program(" in path.read_text())
_GENERATORS = {
    "loops": loops,
    "floating": floating,
    "assembly": assembly,
    "several_files": several_files,
    "memory": memory,
    "threads": threads,
    "library": library,
}
SOURCES = (*_GENERATORS, "csmith", *KERNELS)
_TURNS = {
    1: "floating", 2: "several_files", 3: "assembly", 5: "memory", 7: "csmith", 9: "floating", 11: "threads",
    13: "library",
}  # fmt: skip
"""Among each sixteen seeds. The last goes to a pass's own generator, and the others to loops."""

_SMALL_CSMITH = (
    "--max-funcs 3 --max-block-depth 3 --max-block-size 3 --max-expr-complexity 4 --max-array-dim 2 "
    "--no-packed-struct --no-unions --no-volatile-pointers --concise"
)


def source_of(seed):
    turn, place = divmod(seed, 16)
    return KERNELS[turn % len(KERNELS)] if place == 15 else _TURNS.get(place, "loops")


def generator_of(name):
    """The source that gives a pass most to do."""
    own = name.replace("-", "_")
    return own if own in KERNELS else "loops"


def generate(source, seed, machine=HOST):
    if source in _GENERATORS:
        return _GENERATORS[source].case(seed, machine)
    if source == "csmith":
        return Case((File("program.c", _csmith(seed), ("-O3", "-I/usr/include/csmith")),))
    generator = importlib.import_module(f"support.kernels.{source}")
    name = "program.cpp" if getattr(generator, "LANGUAGE", "c") == "c++" else "program.c"
    return Case((File(name, generator.program(seed)),), preloads=source == "stdio")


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
