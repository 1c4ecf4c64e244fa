"""Takes static libraries apart and puts them together. `ar` cannot, since members may share a name."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

PLAIN, THIN = b"!<arch>\n", b"!<thin>\n"
HEADER_SIZE = 60

Member = tuple[bytes, bytes]
"""A name and a content."""


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(PLAIN)) in (PLAIN, THIN)


def members(archive: Path, read: Callable[[str], bytes]) -> Iterator[Member]:
    """`read` gives the content of a thin archive's member, from its name."""
    data = archive.read_bytes()
    position, long_names = len(PLAIN), b""
    while position + HEADER_SIZE <= len(data):
        header = data[position : position + HEADER_SIZE]
        name, size = header[:16].rstrip(), int(header[48:58])
        is_table = name in (b"/", b"//", b"/SYM64/")
        stored = size if is_table or data.startswith(PLAIN) else 0
        position += HEADER_SIZE
        content = data[position : position + stored]
        position += stored + stored % 2
        if name == b"//":
            long_names = content
        if is_table:
            continue
        if name.startswith(b"#1/"):
            name, content = content[: int(name[3:])].rstrip(b"\0"), content[int(name[3:]) :]
        elif name.startswith(b"/"):
            start = int(name[1:].split()[0])
            name = long_names[start : long_names.index(b"\n", start)]
        name = name.removesuffix(b"/")
        yield name, content if data.startswith(PLAIN) else read(os.fsdecode(name))


def write(archive: Path, contents: list[Member]) -> None:
    """Writes a plain archive with no index, which lld does not need."""
    with archive.open("wb") as file:
        file.write(PLAIN)
        for path, content in contents:
            name = path.rpartition(b"/")[2]
            name += b"\0" * (len(name) % 2)
            size = len(name) + len(content)
            file.write(b"#1/%-13d%-12d%-6d%-6d%-8d%-10d`\n" % (len(name), 0, 0, 0, 644, size))
            file.write(name + content + b"\n" * (size % 2))
