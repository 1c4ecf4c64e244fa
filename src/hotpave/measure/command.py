"""A workload's shell command: its placeholders, and the files that it names."""

import contextlib
import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from hotpave.model.errors import HotpaveError

_MOST_HELD = 256
_TOKEN = re.compile(r"""(?<!\$)\{(?:bin|out)\}|\\[^{]|['"]""")


def fill(command: str, paths: Mapping[str, Path]) -> str:
    """Puts a path in place of `{bin}` and `{out}`, quoted to suit the quotes that it stands in."""
    quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal quote
        token = match[0]
        if token.startswith("{"):
            path = str(paths[token[1:-1]])
            return path if shlex.quote(path) == path else quote + shlex.quote(path) + quote
        # A backslash means nothing between single quotes.
        mark = token[-1] if quote == "'" else token
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
        return token

    return _TOKEN.sub(replace, command)


def named_files(command: str, folder: Path) -> list[str]:
    """The files that a command names, also by a pattern, after `=`, or in a command that it quotes."""
    words = {word.strip("'\"") for word in re.findall(r"""'[^']*'|"[^"]*"|[^\s<>|;&()=]+""", command)}
    words |= set(re.findall(r"""[^\s<>|;&()='"]+""", command))
    found = set()
    for word in words:
        with contextlib.suppress(OSError, ValueError):
            found |= {name for name in (word, *glob.glob(word, root_dir=folder)) if (folder / name).is_file()}  # noqa: PTH207
    return sorted(found)


@contextlib.contextmanager
def keeping_inputs(command: str, folder: Path) -> Iterator[None]:
    """Where a command runs in the user's own folder, gives back a file that it names and then removes."""
    with contextlib.ExitStack() as stack:
        held = {}
        for word in named_files(command, folder)[:_MOST_HELD]:
            with contextlib.suppress(OSError):
                held[word] = stack.enter_context((folder / word).open("rb")), (folder / word).stat()
        try:
            yield
        finally:
            gone = [word for word, (file, before) in held.items() if _put_back(folder / word, file, before)]
    if gone:
        raise HotpaveError(
            f"the workload `{command}` removes its input {gone[0]}, which is now back. A workload runs "
            f"many times, so let it work on a copy: cp {shlex.quote(gone[0])} {{out}} && ..."
        )


def _put_back(path: Path, content: BinaryIO, before: os.stat_result) -> bool:
    # A file that the command wrote before it removed it was no input.
    if os.path.lexists(path) or os.fstat(content.fileno()).st_mtime_ns != before.st_mtime_ns:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return True
