"""Writing users' files so that none is ever seen half-written."""

import os
import secrets
from pathlib import Path


def write_atomically(path: Path, content: bytes | str, *, executable: bool = False) -> None:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if executable else 0o666)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()
