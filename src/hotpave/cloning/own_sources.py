"""The user's own hooks and selectors, and the libraries that a spec links."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.model.errors import HotpaveError, ToolError
from hotpave.toolchain import clang
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.flags import CXX_SUFFIXES
from hotpave.toolchain.symbols import symbols_of_each


@dataclass(frozen=True)
class OwnSources:
    objects: tuple[bytes, ...] = ()
    defined: frozenset[str] = frozenset()
    libraries: tuple[str, ...] = ()
    """As the linker takes them."""


def compile_sources(sources: Sequence[str], libraries: Sequence[str], folder: Path) -> OwnSources:
    """Paths are relative to `folder`."""
    objects = tuple(_compile(folder / source) for source in sources)
    with tempfile.TemporaryDirectory() as scratch:
        defined = frozenset[str]().union(
            *(each.defined for each in symbols_of_each([as_file(code, Path(scratch)) for code in objects]))
        )
    words = [word for library in libraries for word in _words(library, folder)]
    words += ["-lstdc++"] if any(source.endswith(CXX_SUFFIXES) for source in sources) else []
    return OwnSources(objects, defined, tuple(words))


def _compile(path: Path) -> bytes:
    if not path.is_file():
        raise HotpaveError(f"the spec's source file {path} does not exist")
    try:
        return clang(
            "-O2", "-fPIC", "-fvisibility=hidden", "-c", "-o", "-", "--", f"./{path.name}", cwd=path.parent
        )
    except ToolError as error:
        raise HotpaveError(f"{path} does not compile: {error}") from None


def _words(library: str, folder: Path) -> list[str]:
    """The program has to find a shared library again when it runs, so its folder becomes a search path."""
    if library.startswith("-"):
        try:
            given = iter(shlex.split(library))
        except ValueError as error:
            raise HotpaveError(f"cannot read the libraries {library}: {str(error).lower()}") from None
        words = []
        for word in given:
            if word.startswith("-L"):
                place = (folder / (word[2:] or next(given, ""))).resolve()
                words += [f"-L{place}", *([f"-rpath={place}"] if any(place.glob("*.so")) else [])]
            elif word.startswith("-"):
                words += (
                    word.split(",")[1:]
                    if word.startswith("-Wl,")
                    else [word.replace("-pthread", "-lpthread")]
                )
            else:
                words += _words(word, folder)
        return words
    path = (folder / library).absolute()
    if path.is_file():
        return [
            f"-L{path.parent}",
            f"-l:{path.name}",
            *([f"-rpath={path.parent}"] if ".so" in path.suffixes else []),
        ]
    if "/" in library or path.suffix in (".a", ".so", ".o"):
        raise HotpaveError(f"the spec's library {path} does not exist")
    return [f"-l{library}"]
