"""mimalloc as one object. Distributions ship it only as a shared library, so it is compiled from their source."""

import os
import platform
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from hotpave.model.errors import HotpaveError
from hotpave.model.progress import Progress
from hotpave.toolchain import debian
from hotpave.toolchain.cache import cached, filter_through
from hotpave.toolchain.compile import BRANCH_PROTECTION, RUNTIME, WITHOUT_HELPERS
from hotpave.toolchain.tools import clang

REPLACED = (
    "malloc", "calloc", "realloc", "free", "reallocarray", "aligned_alloc", "memalign", "posix_memalign",
    "valloc", "pvalloc", "malloc_usable_size",
)  # fmt: skip
_WHOLE = "src/static.c"


def _home() -> Path:
    return platformdirs.user_data_path("hotpave") / "mimalloc"


def has_source() -> bool:
    """Without a download."""
    return bool(os.environ.get("HOTPAVE_MIMALLOC")) or _home().exists()


def source_folder(progress: Progress) -> Path:
    if named := os.environ.get("HOTPAVE_MIMALLOC"):
        if not Path(named, _WHOLE).is_file():
            raise HotpaveError(f"HOTPAVE_MIMALLOC names {named}, which lacks mimalloc's {_WHOLE}")
        return Path(named).absolute()
    folder = _home()
    if not folder.exists():
        progress.step("Fetching mimalloc's source with apt")
        try:
            _fetch(folder)
        except (HotpaveError, OSError) as error:
            raise HotpaveError(
                f"mimalloc's source could not be fetched; HOTPAVE_MIMALLOC can name a copy of it: {error}"
            ) from None
    return folder


def _fetch(folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        debian.fetch_index(Path(scratch, "apt"))
        debian.unpack("mimalloc", Path(scratch, "apt"), Path(scratch, "source"))
        # Another run may have been quicker.
        with suppress(OSError):
            Path(scratch, "source").rename(folder)


def mimalloc_object() -> bytes:
    folder = source_folder(Progress())
    flags = ["-O2", "-std=gnu11", "-w", "-fPIC", "-fvisibility=hidden", "-fno-ident", BRANCH_PROTECTION]
    flags += [
        "-ftls-model=initial-exec",
        "-fno-builtin-malloc",
        "-fno-builtin-calloc",
        "-DNDEBUG",
        "-I.",
        "-Iinclude",
        *WITHOUT_HELPERS[platform.machine()],
    ]
    # Some versions keep the time of their build.
    flags += ['-D__DATE__=""', '-D__TIME__=""']
    paths = [path for part in ("include", "src") for path in sorted(folder.glob(f"{part}/**/*.[ch]"))]
    source, arguments = (RUNTIME / "mimalloc.c").read_bytes(), (*flags, "-c", "-x", "c", "-", "-o", "-")
    code = cached(
        lambda: clang(*arguments, stdin=source, cwd=folder), source, *flags, *map(Path.read_bytes, paths)
    )
    kept = (f"--keep-global-symbol={name}" for name in (*REPLACED, "cfree", "__libc_*"))
    return filter_through("llvm-objcopy", code, "--wildcard", *kept, "-", "-")
