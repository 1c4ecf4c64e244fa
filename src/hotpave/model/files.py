"""Writing users' files so that none is ever seen half-written."""

import os
import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_atomically(path: Path, content: bytes | str, *, executable: bool = False) -> None:
    write_together({path: content}, [path] if executable else ())


def write_together(files: Mapping[Path, bytes | str], executable: Collection[Path] = ()) -> None:
    """Replaces no file until all are on the disk, so a full one cannot leave old and new side by side."""
    partials = {}
    try:
        for path, content in files.items():
            raw = content.encode(errors="surrogateescape") if isinstance(content, str) else content
            if (path.exists() and not path.is_file()) or path.absolute().parent == Path("/dev"):
                # Renaming over a pipe, /dev/null or the link /dev/stdout would replace it by a plain file.
                path.write_bytes(raw)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            partials[path] = path.with_name(f".{path.name[:200]}.{secrets.token_hex(4)}")
            mode = 0o777 if path in executable else 0o666
            with os.fdopen(os.open(partials[path], os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(raw)
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        # It names the partial file, or for a full disk none at all.
        error.filename, error.filename2 = str(path), None
        raise
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()
