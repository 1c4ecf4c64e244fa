"""The programs that the scheduler is measured on, each with one input to train on and another to measure."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import cache, debian, generators

LOOPS = Path(__file__).with_name("loops")
TEXT_BYTES = 24_000


@dataclass(frozen=True)
class Benchmark:
    sources: tuple[Path, ...]
    cflags: str
    train: str
    check: str
    hexagon_cflags: str = ""


def _loop(source: Path) -> Benchmark:
    return Benchmark((source,), "", "{bin} 1", "{bin} 2", hexagon_cflags="-nostdlib")


def _input(name: str, content: Callable[[], bytes]) -> str:
    path = cache.cached(cache.root() / "hexagon" / name, lambda partial: partial.write_bytes(content()))
    return shlex.quote(str(path))


def _texts() -> list[str]:
    """C to train on, and English with markup to measure."""
    files = (debian.fetch("zlib") / "deflate.c", debian.fetch("bzip2") / "manual.xml")
    return [_input(f"{file.name}.part", lambda file=file: file.read_bytes()[:TEXT_BYTES]) for file in files]


def _round_trip(package: str, patterns: str, cflags: str, inputs: list[str], options: str = "") -> Benchmark:
    root = debian.fetch(package)
    sources = tuple(path for pattern in patterns.split() for path in sorted(root.glob(pattern)))
    program = f"{{bin}} {options}"
    train, check = (
        f"{program} < {each} > {{out}}/packed && {program} -d < {{out}}/packed" for each in inputs
    )
    return Benchmark(sources, "-w " + cflags.format(root=shlex.quote(str(root))), train, check)


def _zlib() -> Benchmark:
    sources = "adler32.c crc32.c deflate.c inf*.c trees.c zutil.c gz*.c test/minigzip.c"
    return _round_trip("zlib", sources, "-DHAVE_UNISTD_H -I{root}", _texts())


def _bzip2() -> Benchmark:
    sources = "blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c"
    return _round_trip("bzip2", sources, "", _texts())


def _libgsm() -> Benchmark:
    speech = [_input(f"speech-{seed}", partial(generators.speech, seed, 2)) for seed in (1, 2)]
    cflags = "-std=gnu89 -DSASR -DWAV49 -DNeedFunctionPrototypes=1 -I{root}/inc"
    return _round_trip("libgsm", "src/*.c", cflags, speech, "-l -c")


LOOP_BENCHMARKS = {source.stem: partial(_loop, source) for source in sorted(LOOPS.glob("*.c"))}
PROGRAM_BENCHMARKS = {"zlib": _zlib, "bzip2": _bzip2, "libgsm": _libgsm}
BENCHMARKS: dict[str, Callable[[], Benchmark]] = LOOP_BENCHMARKS | PROGRAM_BENCHMARKS
