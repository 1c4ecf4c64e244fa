"""Asks the linker which of a program's functions come from the C library, and notes that in the module."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hotpave.analysis.library import GLIBC, LIBRARY, NOT_LIBRARY, OLD_GLIBC, OTHER, is_outside
from hotpave.ir import Module
from hotpave.model.errors import ToolError
from hotpave.model.program import Program
from hotpave.toolchain.compile import as_file, compile_c
from hotpave.toolchain.link import link

_ONLY_IN_GLIBC = "gnu_get_libc_version"
# It came with __libc_single_threaded, which a static link hides.
_RECENT_FUNCTION, _RECENT_VERSION = "sigabbrev_np", 32
_LIBRARY_FILE = re.compile(r"(.*/)?lib([cm]|stdc\+\+)(_nonshared|-[\d.]+)?\.(so[.\d]*|a\(.*\))")
# The program's own code is missing from this link.
_TOLERANT = (
    "--unresolved-symbols=ignore-all",
    "--undefined-version",
    "--noinhibit-exec",
    "--no-fatal-warnings",
    "--no-demangle",
)


def mark_library(module: Module, program: Program) -> None:
    outside = [
        function.name
        for function in module.functions
        if re.fullmatch(r"\w+", function.name, re.ASCII) and is_outside(function)
    ]
    files, versions = _resolve(program, [*outside, _ONLY_IN_GLIBC])
    line = " ".join((*program.link.before, *program.link.after))
    wrapped = re.findall(r"-wrap[= ](\w+)", line)
    ours = {name for name, file in files.items() if _LIBRARY_FILE.fullmatch(file) and name not in wrapped}
    library = OTHER if _ONLY_IN_GLIBC not in ours else GLIBC if _is_recent(program, versions) else OLD_GLIBC
    if any(name.startswith("register_printf_") for name in outside):
        ours = {name for name in ours if "printf" not in name}
    ours.intersection_update(outside)
    for function in (each for each in module.functions if not each.intrinsic):
        if function.name not in ours:
            function.attributes.add(NOT_LIBRARY, "")
        if not function.is_declaration:
            function.attributes.add(LIBRARY, library)


def _is_recent(program: Program, versions: Sequence[int]) -> bool:
    if versions:
        return max(versions) >= _RECENT_VERSION
    return _RECENT_FUNCTION in _resolve(program, [_RECENT_FUNCTION])[0]


def _resolve(program: Program, names: Sequence[str]) -> tuple[dict[str, str], list[int]]:
    """The file that defines each symbol, and the minor versions of glibc that a dynamic binary needs."""
    references = "".join(f'.quad \\"{name}\\"\\n' for name in names)
    code = compile_c(f'__asm__(".section .data.hotpave,\\"awR\\"\\n{references}.previous");')
    with tempfile.TemporaryDirectory() as folder:
        output, table = Path(folder, "binary"), Path(folder, "map")
        try:
            link(program, [as_file(code, Path(folder))], output, [*_TOLERANT, "--cref", f"-Map={table}"])
        except ToolError:
            return {}, []
        listed = table.read_text(errors="replace").partition("Cross Reference Table")[2]
        return dict(re.findall(r"^(\w+) +(.*)", listed, re.MULTILINE)), _needed_versions(output)


def _needed_versions(binary: Path) -> list[int]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    with binary.open("rb") as file:
        sections = (each for each in ELFFile(file).iter_sections() if isinstance(each, GNUVerNeedSection))
        names = [each.name for section in sections for _, own in section.iter_versions() for each in own]
    return [int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", " ".join(names))]
