"""The steps that take a file from one form to the next. Their results stay on disk, under their digests."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from hotpave.toolchain.cache import cached, own_source
from hotpave.toolchain.compile import UNVERIFIED, as_file, generate_code, optimize
from hotpave.toolchain.parallel import elsewhere


def rewritten(source: Path, rewrite: Callable[[bytes], bytes], *inputs: str) -> Path:
    """One of hotpave's own steps. `inputs` name it, and all but the source that its result depends on."""
    return as_file(answer_about(source, rewrite, *inputs), source.parent, ".bc")


@lru_cache(maxsize=1 << 16)
def optimized(source: Path, pipeline: str, *flags: str) -> Path:
    return as_file(optimize(source.read_bytes(), pipeline, *UNVERIFIED, *flags), source.parent, ".bc")


@lru_cache(maxsize=1 << 16)
def object_of(source: Path, *flags: str, level: int = 3) -> Path:
    return as_file(generate_code(source.read_bytes(), *flags, level=level), source.parent)


def size_of(path: Path | None) -> int:
    return path.stat().st_size if path else 0


def answer_about(source: Path, ask: Callable[[bytes], bytes], *inputs: str) -> bytes:
    """A fact about a file that is dear to find, from the cache if it was found before."""
    return cached(lambda: elsewhere(lambda: ask(source.read_bytes())), own_source(), source.name, *inputs)
