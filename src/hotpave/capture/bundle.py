"""Makes results that are written to one folder load each other, rather than the tree's or the system's libraries."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hotpave.capture import elf
from hotpave.model.program import Binaries
from hotpave.toolchain.patchelf import patchelf


@dataclass(frozen=True)
class Bundle:
    files: dict[Path, bytes]
    links: dict[Path, str]
    """From the name that a library is asked for by, to its file's name."""

    def make_links(self) -> None:
        for link, target in self.links.items():
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def bundle(binaries: Binaries, paths: Mapping[str, Path], scratch: Path) -> Bundle:
    linked = {name: found for name, binary in binaries.items() if (found := elf.inspect(binary))}
    offered = {each.soname or Path(name).name: paths[name] for name, each in linked.items()}
    result = Bundle({path: binaries[name].read_bytes() for name, path in paths.items()}, {})
    for name, each in linked.items():
        if ours := [needed for needed in each.needed if Path(needed).name in offered]:
            result.files[paths[name]] = _looking_next_door(binaries[name], each, ours, scratch / "bundled")
        for asked in (Path(needed).name for needed in ours):
            if (link := offered[asked].with_name(asked)) not in result.files:
                result.links[link] = offered[asked].name
    return result


def _looking_next_door(binary: Path, linked: elf.Linked, libraries: list[str], copy: Path) -> bytes:
    search_path = ":".join(filter(None, ("$ORIGIN", linked.search_path)))
    patchelf(binary, copy, "--set-rpath", search_path, *["--force-rpath"] * linked.search_path_is_old_style)
    # A library without a soname is asked for by its path.
    for path in (library for library in libraries if "/" in library):
        patchelf(copy, copy, "--replace-needed", path, Path(path).name)
    return copy.read_bytes()
