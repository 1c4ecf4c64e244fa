"""What capturing needs to know about a linked file."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAGIC, BITCODE = b"\x7fELF", b"BC\xc0\xde"

_EXECUTABLE, _BIND_NOW, _TEXT_RELOCATIONS = 1, 8, 4
_CONTROL_FLOW = {
    "GNU_PROPERTY_X86_FEATURE_1_AND": ("indirect branch tracking", "a shadow stack"),
    "GNU_PROPERTY_AARCH64_FEATURE_1_AND": ("branch target identification", "pointer authentication"),
}


@dataclass(frozen=True)
class Linked:
    machine: tuple[str, int]
    identity: str
    """A digest of its code and constants, which survives copying, stripping and a new search path."""
    soname: str | None
    needed: tuple[str, ...]
    search_path: str | None
    search_path_is_old_style: bool
    """DT_RPATH, which comes before LD_LIBRARY_PATH and also serves the libraries."""
    sections: tuple[str, ...]
    trailing_bytes: int
    """What follows the last part of the file that its headers describe."""
    has_executable_stack: bool
    hardening: frozenset[str]


def magic(path: Path | str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC))


def is_object(path: Path) -> bool:
    """Whether a file is a relocatable object, of machine code or of bitcode."""
    with path.open("rb") as file:
        head = file.read(18)
    return head.startswith(BITCODE) or (head.startswith(MAGIC) and head[16:] == b"\1\0")


def inspect(path: Path) -> Linked | None:
    """None unless the file is an executable or a shared library."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import NoteSection

    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
                return None
            sections = list(elf.iter_sections())
        except ELFError:
            return None
        notes = [note for part in sections if isinstance(part, NoteSection) for note in part.iter_notes()]
        tags = [tag for part in sections if isinstance(part, DynamicSection) for tag in part.iter_tags()]
        content = b"".join(part.data() for part in sections if part.name in (".text", ".rodata", ".data"))
        segments = {segment["p_type"]: segment["p_flags"] for segment in elf.iter_segments()}
    ends = [part["sh_offset"] + part["sh_size"] for part in sections if part["sh_type"] != "SHT_NOBITS"]
    end = max([*ends, elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]])

    def strings(*kinds: str) -> list[str]:
        return [getattr(tag, kind) for tag in tags for kind in kinds if hasattr(tag, kind)]

    return Linked(
        machine=(elf["e_machine"], elf.elfclass),
        identity=hashlib.sha256(content).hexdigest(),
        soname=next(iter(strings("soname")), None),
        needed=tuple(strings("needed")),
        search_path=next(iter(strings("runpath", "rpath")), None),
        search_path_is_old_style=bool(strings("rpath")),
        sections=tuple(section.name for section in sections),
        trailing_bytes=path.stat().st_size - end,
        has_executable_stack=bool(segments.get("PT_GNU_STACK", 0) & _EXECUTABLE),
        hardening=frozenset(_hardening(elf["e_type"], segments, tags, notes)),
    )


def _hardening(kind: str, segments: dict[str, int], tags: list[Any], notes: list[Any]) -> Iterator[str]:
    flags = sum(tag["d_val"] for tag in tags if tag["d_tag"] == "DT_FLAGS")
    names = {tag["d_tag"] for tag in tags}
    measures = {
        "position independence": kind == "ET_DYN",
        "RELRO": "PT_GNU_RELRO" in segments,
        "immediate binding": flags & _BIND_NOW or "DT_BIND_NOW" in names,
        "a stack that cannot be executed": not segments.get("PT_GNU_STACK", _EXECUTABLE) & _EXECUTABLE,
        "code that is never written to": not flags & _TEXT_RELOCATIONS and "DT_TEXTREL" not in names,
    }
    yield from (name for name, has in measures.items() if has)
    for note in (note for note in notes if note["n_type"] == "NT_GNU_PROPERTY_TYPE_0"):
        for entry in note["n_desc"]:
            features = enumerate(_CONTROL_FLOW.get(entry["pr_type"], ()))
            yield from (name for bit, name in features if entry["pr_data"] >> bit & 1)


def holds_data(path: Path, text: bytes, places: tuple[str, ...] = (".rodata", ".data")) -> bool:
    """Whether a text is among a program's constants and initial values, or in other sections."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return any(text in part.data() for part in sections if part.name.startswith(places))


def place_of(path: Path, symbol: str) -> str:
    """Where and how an object defines a symbol, as objcopy's --add-symbol takes it."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with path.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        found = (table.get_symbol_by_name(symbol) or [])[-1]
        binding = "weak" if found["st_info"]["bind"] == "STB_WEAK" else "global"
        kind = "object" if found["st_info"]["type"] == "STT_OBJECT" else "function"
        return f"{elf.get_section(found['st_shndx']).name}:{found['st_value']},{binding},{kind}"
