"""Writing users' files so that none is ever seen half-written."""

import os
import secrets
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_atomically(path: Path, content: bytes | str, *, executable: bool = False) -> None:
    raw = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if (path.exists() and not path.is_file()) or path.absolute().parent == Path("/dev"):
        # Renaming over a pipe, /dev/null or the link /dev/stdout would replace it by a plain file.
        path.write_bytes(raw)
        return
    partial = path.with_name(f".{path.name[:200]}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if executable else 0o666)
        with os.fdopen(descriptor, "wb") as file:
            file.write(raw)
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()
