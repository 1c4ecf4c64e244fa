"""From bitcode to optimized bitcode and to objects, and the objects of hotpave's C runtime."""

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from hotpave.model.files import write_atomically
from hotpave.toolchain.cache import cached, digest, filter_through
from hotpave.toolchain.tools import clang, run

RUNTIME = Path(__file__).parent.parent / "runtime"
"""The C that a result may contain."""
PROBES = RUNTIME / "probes"
"""The C that only hotpave's own measuring builds contain."""
# One object without these marks would switch off branch protection for the whole binary.
BRANCH_PROTECTION = (
    "-fcf-protection=full" if platform.machine() == "x86_64" else "-mbranch-protection=standard"
)
# For each machine, what keeps clang from calling libgcc, which a user's link may lack.
WITHOUT_HELPERS = {"x86_64": (), "aarch64": ("-mno-outline-atomics",)}
TRUST_DEBUG_INFORMATION = "-disable-auto-upgrade-debug-info"
"""LLVM would verify every module that it reads, to drop damaged debug information. That doubles the time to read."""
UNVERIFIED = (TRUST_DEBUG_INFORMATION, "-disable-verify")
"""For the steps on whole files. The code generator still verifies what they add up to."""


def optimize(bitcode: bytes, pipeline: str, *flags: str) -> bytes:
    return filter_through("opt", bitcode, f"-passes={pipeline}", *flags)


def generate_code(bitcode: bytes, *flags: str, level: int = 3, form: str = "obj") -> bytes:
    """An object, or with the form "asm", assembly text."""
    sections = ("-function-sections", "-data-sections")
    return filter_through(
        "llc", bitcode, f"-O{level}", TRUST_DEBUG_INFORMATION, *sections, f"-filetype={form}", *flags
    )


def compile_c(source: str, defines: Mapping[str, str | int] | None = None) -> bytes:
    """Compiles code that is linked into users' programs. It may include files from runtime/."""
    flags = ["-O2", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector", "-fno-ident", BRANCH_PROTECTION]
    flags += WITHOUT_HELPERS[platform.machine()]
    flags += [f"-D{name}={value}" for name, value in (defines or {}).items()]
    arguments = (*flags, f"-I{RUNTIME}", f"-I{PROBES}", "-c", "-x", "c", "-", "-o", "-")
    includes = [path.read_bytes() for path in sorted(RUNTIME.rglob("*.[ch]"))]
    return cached(lambda: clang(*arguments, stdin=source.encode()), source, *flags, *includes)


def runtime_object(name: str, defines: Mapping[str, str | int] | None = None) -> bytes:
    return compile_c(f'#include "{name}"\n', defines)


def c_string(text: str | Path) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in bytes(Path(text))) + '"'


def as_file(content: bytes, scratch: Path, suffix: str = ".o") -> Path:
    path = scratch / (digest(content) + suffix)
    if not path.exists():
        write_atomically(path, content)
    return path


def demangle(symbols: Sequence[str]) -> list[str]:
    if not any(symbol.startswith("_Z") for symbol in symbols):
        return list(symbols)
    return run("llvm-cxxfilt", stdin="\n".join(symbols).encode()).decode(errors="replace").splitlines()
