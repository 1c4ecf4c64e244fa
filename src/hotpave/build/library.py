"""Asks the linker which of a program's functions come from the C library, and notes that in the module."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hotpave.analysis.library import (
    GLIBC,
    IMPLIED,
    IN_LIBRARY,
    LIBRARY,
    OLD_GLIBC,
    OTHER,
    REPLACED,
    is_outside,
)
from hotpave.ir import Module
from hotpave.model.errors import ToolError
from hotpave.model.program import Program
from hotpave.toolchain.compile import as_file, compile_c
from hotpave.toolchain.link import link

_ONLY_IN_GLIBC = "gnu_get_libc_version"
# It came with __libc_single_threaded, which a static link hides.
_RECENT_FUNCTION, _RECENT_VERSION = "sigabbrev_np", 32
_LIBRARY_FILE = re.compile(r"(.*/|)lib([cm]|stdc\+\+)(?:-[\d.]+)?\.(?:so[.\d]*|a\(.*\))")
# A shared library refers to them with their versions.
_PRINTF_HOOKS = [
    f"--trace-symbol=register_printf_{kind}{version}"
    for kind in ("function", "specifier", "modifier")
    for version in ("", "@GLIBC_2.2.5", "@GLIBC_2.10", "@GLIBC_2.17")
]
# The program's own code is missing from this link.
_TOLERANT = (
    "--unresolved-symbols=ignore-all",
    "--undefined-version",
    "--noinhibit-exec",
    "--no-fatal-warnings",
    "--no-demangle",
)


@dataclass(frozen=True)
class _Resolution:
    files: dict[str, str] = field(default_factory=dict)
    """Where each symbol is defined. A static link leaves out those that libc.a hides."""
    versions: Sequence[int] = ()
    """The minor versions of glibc that a dynamic binary needs."""
    extends_printf: bool = False


def mark_library(module: Module, program: Program) -> None:
    outside = [
        function.name
        for function in module.functions
        if re.fullmatch(r"\w+", function.name, re.ASCII) and is_outside(function)
    ]
    # Assembly may define a name, or tie it to an old version.
    in_assembly = set(re.findall(r"\w+", module.asm))
    used = _resolve(program, [*(name for name in outside if name not in in_assembly), _ONLY_IN_GLIBC])
    # Apart, because their versions are not among those that the program needs.
    implied = _resolve(program, [*IMPLIED, _RECENT_FUNCTION])
    files = implied.files | used.files if used.files and implied.files else {}

    wrapped = re.findall(r"-wrap[= ](\w+)", " ".join((*program.link.before, *program.link.after)))
    defined = {each.name for each in module.globals if not each.is_declaration} - set(outside)
    foreign = {*in_assembly, *wrapped, *defined, *_in_other_files(files, program.link.folder)}
    if used.extends_printf:
        foreign |= {name for name in (*outside, *IMPLIED) if "printf" in name}
    ours = files.keys() - foreign

    is_recent = max(used.versions) >= _RECENT_VERSION if used.versions else _RECENT_FUNCTION in ours
    library = OTHER if _ONLY_IN_GLIBC not in ours else GLIBC if is_recent else OLD_GLIBC
    replaced = " ".join(name for name in IMPLIED if name in foreign)
    for function in (each for each in module.functions if not each.intrinsic):
        function.attributes.add(IN_LIBRARY, "yes" if function.name in ours else "no")
        if not function.is_declaration:
            function.attributes.add(LIBRARY, library)
            function.attributes.add(REPLACED, replaced)


def _in_other_files(files: Mapping[str, str], folder: Path) -> list[str]:
    """Projects have files called libm.a too. The real one lies beside glibc."""
    glibc = _LIBRARY_FILE.fullmatch(files.get(_ONLY_IN_GLIBC, ""))

    def is_library(file: str) -> bool:
        found = _LIBRARY_FILE.fullmatch(file)
        if found and glibc and found[2] != "stdc++":
            return (folder / found[1]).resolve() == (folder / glibc[1]).resolve()
        return bool(found)

    others = {file for file in set(files.values()) if not is_library(file)}
    return [name for name, file in files.items() if file in others]


def _resolve(program: Program, names: Sequence[str]) -> _Resolution:
    references = "".join(f'.quad \\"{name}\\"\\n' for name in names)
    code = compile_c(f'__asm__(".section .data.hotpave,\\"awR\\"\\n{references}.previous");')
    with tempfile.TemporaryDirectory() as folder:
        output, table = Path(folder, "binary"), Path(folder, "map")
        options = [*_TOLERANT, *_PRINTF_HOOKS, "--cref", f"-Map={table}"]
        try:
            traced = link(program, [as_file(code, Path(folder))], output, options)
        except ToolError:
            return _Resolution()
        listed = table.read_text(errors="replace").partition("Cross Reference Table")[2]
        files = dict(re.findall(r"^(\w+) +(.*)", listed, re.MULTILINE))
        return _Resolution(files, _needed_versions(output), "reference to register_printf_" in traced)


def _needed_versions(binary: Path) -> list[int]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    with binary.open("rb") as file:
        sections = (each for each in ELFFile(file).iter_sections() if isinstance(each, GNUVerNeedSection))
        names = [each.name for section in sections for _, own in section.iter_versions() for each in own]
    return [int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", " ".join(names))]
