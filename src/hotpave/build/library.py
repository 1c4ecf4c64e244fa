"""Asks the linker which of a program's functions come from the C library, and notes that in the module."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from hotpave.analysis.library import GLIBC, IMPLIED, OLD_GLIBC, OTHER, is_outside
from hotpave.ir import Module
from hotpave.ir.marks import IN_LIBRARY, LIBRARY, REPLACED
from hotpave.model.errors import ToolError
from hotpave.model.program import ADDED, Program
from hotpave.toolchain.compile import as_file, compile_c
from hotpave.toolchain.link import link
from hotpave.toolchain.symbols import symbols_of_each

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
# Some of the names that are asked for may be defined nowhere.
_TOLERANT = (
    "--unresolved-symbols=ignore-all",
    "--undefined-version",
    "--noinhibit-exec",
    "--no-fatal-warnings",
    "--no-demangle",
)


class Library:
    """Knows where the link finds each function that the `modules` call."""

    def __init__(self, program: Program, modules: Sequence[Path]) -> None:
        called = {name for each in symbols_of_each(modules) for name in each.needed}
        names = {name for name in called if re.fullmatch(r"\w+", name, re.ASCII)} | set(IMPLIED)
        asked = [*sorted(names), _ONLY_IN_GLIBC, _RECENT_FUNCTION]
        files, extends_printf = _resolve(program, asked) if modules else ({}, False)
        wrapped = re.findall(r"-wrap[= ](\w+)", " ".join(program.link.arguments))
        self._foreign = {*wrapped, *_in_other_files(files, program.link.folder)}
        self._foreign |= {name for name in names if extends_printf and "printf" in name}
        self._ours = files.keys() - self._foreign
        versions = [
            int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", " ".join(program.interface.versions))
        ]
        is_recent = max(versions) >= _RECENT_VERSION if versions else _RECENT_FUNCTION in self._ours
        self._kind = OTHER if _ONLY_IN_GLIBC not in self._ours else GLIBC if is_recent else OLD_GLIBC

    def mark(self, module: Module) -> None:
        # Assembly may define a name, or tie it to an old version.
        own = set(re.findall(r"\w+", module.asm))
        own |= {each.name for each in module.globals if not each.is_declaration}
        own -= {each.name for each in module.definitions if is_outside(each)}
        replaced = " ".join(name for name in IMPLIED if name in own or name in self._foreign)
        for function in (each for each in module.functions if not each.intrinsic):
            is_ours = function.name in self._ours and function.name not in own
            function.attributes.add(IN_LIBRARY, "yes" if is_ours else "no")
            if not function.is_declaration:
                function.attributes.add(LIBRARY, self._kind)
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


def _resolve(program: Program, names: Sequence[str]) -> tuple[dict[str, str], bool]:
    """Where each symbol is defined, and whether anything extends printf. A static link leaves out what libc.a hides."""
    references = "".join(f'.quad \\"{name}\\"\\n' for name in names)
    code = compile_c(f'__asm__(".section .data.hotpave,\\"awR\\"\\n{references}.previous");')
    with tempfile.TemporaryDirectory() as folder:
        output, table = Path(folder, "binary"), Path(folder, "map")
        options = [*_TOLERANT, *_PRINTF_HOOKS, "--strip-all", "--cref", f"-Map={table}"]
        try:
            traced = link(program, {ADDED: [as_file(code, Path(folder))]}, output, options)
        except ToolError:
            return {}, False
        listed = table.read_text(errors="replace").partition("Cross Reference Table")[2]
        files = dict(re.findall(r"^(\w+) +(.*)", listed, re.MULTILINE))
        return files, "reference to register_printf_" in traced
