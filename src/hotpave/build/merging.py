"""Several files as one module, for the commands that show or edit functions by name across files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hotpave.ir import Module
from hotpave.model.program import Objects, Program
from hotpave.toolchain import run
from hotpave.toolchain.link import response_file


@dataclass(frozen=True)
class Merged:
    program: Program
    module: Module
    file: str
    """The file whose place in the link it takes."""
    others: Objects
    """Nothing for the rest of its files."""


def merge(program: Program, modules: Mapping[str, Path]) -> Merged:
    """Constructors run in the order of the link, so the module stands where the first file with any stood."""
    constructing = (
        name for name in modules if (survey := program.taken[name].survey) and survey.has_constructors
    )
    file = next(constructing, next(iter(modules)))
    bitcode = run("llvm-link", response_file(modules.values(), program.store), "-o", "-")
    return Merged(program, Module.parse(bitcode), file, {name: [] for name in modules})
