"""What capturing needs to know about a linked file."""

from dataclasses import dataclass
from pathlib import Path

MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Linked:
    machine: tuple[str, int]
    build_id: str | None
    soname: str | None
    needed: tuple[str, ...]
    search_path: str | None
    search_path_is_old_style: bool
    """DT_RPATH, which comes before LD_LIBRARY_PATH and also serves the libraries."""
    sections: tuple[str, ...]
    trailing_bytes: int
    """What follows the last part of the file that its headers describe."""


def inspect(path: Path) -> Linked | None:
    """None unless the file is an executable or a shared library."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import NoteSection

    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            sections = list(elf.iter_sections())
        except ELFError:
            return None
        if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
            return None
        notes = [note for part in sections if isinstance(part, NoteSection) for note in part.iter_notes()]
        tags = [tag for part in sections if isinstance(part, DynamicSection) for tag in part.iter_tags()]
    ends = [part["sh_offset"] + part["sh_size"] for part in sections if part["sh_type"] != "SHT_NOBITS"]
    end = max([*ends, elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]])

    def strings(*kinds: str) -> list[str]:
        return [getattr(tag, kind) for tag in tags for kind in kinds if hasattr(tag, kind)]

    return Linked(
        machine=(elf["e_machine"], elf.elfclass),
        build_id=next((note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"), None),
        soname=next(iter(strings("soname")), None),
        needed=tuple(strings("needed")),
        search_path=next(iter(strings("runpath", "rpath")), None),
        search_path_is_old_style=bool(strings("rpath")),
        sections=tuple(section.name for section in sections),
        trailing_bytes=path.stat().st_size - end,
    )


def holds_data(path: Path, text: bytes, places: tuple[str, ...] = (".rodata", ".data")) -> bool:
    """Whether a text is among a program's constants and initial values, or in other sections."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return any(text in part.data() for part in sections if part.name.startswith(places))
