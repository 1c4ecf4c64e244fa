"""The builds that hotpave is measured against, cached on disk."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks import cache, compilers, inputs, sources
from benchmarks.compilers import Builder, Compiler
from benchmarks.execute import execute
from benchmarks.program import Argument, Encoded, Program
from benchmarks.results import BOLT, GCC, NATIVE, O3, PGO
from benchmarks.shell import run
from hotpave import toolchain
from hotpave.model.errors import HotpaveError

# BOLT needs the relocations. Keeping them changes no code.
CLANG_FLAGS = ("-O3", "-flto", "-Wl,--emit-relocs")
THIN_FLAGS = ("-O3", "-flto=thin")
GCC_FLAGS = ("-O3", "-flto")
NATIVE_FLAG = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
BOLT_FLAGS = (
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
    "-icf=safe",
)


def binaries(program: Program) -> dict[str, Path]:
    pgo, training = _pgo(program), training_commands(program)
    clang, gcc = compilers.clang(), compilers.gcc()
    return {
        O3: plain(program),
        PGO: pgo,
        BOLT: _peer(program, "bolt", clang, partial(_bolt, pgo, training), pgo, BOLT_FLAGS),
        GCC: _peer(program, "gcc", gcc, partial(_gcc_pgo, program, training), training, GCC_FLAGS),
        NATIVE: _peer(program, "native", clang, partial(_native, program, pgo), pgo, NATIVE_FLAG),
    }


def plain(program: Program) -> Path:
    """The -O3 build. Its tree stays beside it, with the files that the build generated."""
    return _peer(program, "O3", compilers.clang(), partial(_plain, program))


def compile_seconds(program: Program) -> float:
    """How long clang's instrumented and final builds took together, configured once."""
    return float(_pgo(program).with_name("seconds").read_text())


def original(program: Program) -> Path:
    """The program's own build, with GCC and no flag of ours. Its tree stays beside it."""
    return _peer(program, "original", compilers.gcc(), partial(_original, program))


def thin(program: Program) -> Path:
    """Clang's PGO build with ThinLTO, for a program whose workloads start in its tree."""
    training = training_commands(program)
    return _peer(program, "thin", compilers.clang(), partial(_thin, program, training), training, THIN_FLAGS)


def thin_cpu_seconds(program: Program) -> float:
    """The CPU time of its instrumented and final builds together, configured once."""
    return float(thin(program).with_name("cpu-seconds").read_text())


def training_commands(program: Program) -> list[str]:
    return [_command(program, work.command, work.train) for work in program.workloads]


def timed_commands(program: Program) -> list[str]:
    return [_command(program, work.command, work.timed) for work in program.workloads]


def _command(program: Program, template: str, arguments: Sequence[Argument]) -> str:
    encodes = any(isinstance(argument, Encoded) for argument in arguments)
    return inputs.command(template, arguments, plain(program) if encodes else None)


def _pgo(program: Program) -> Path:
    training = training_commands(program)
    return _peer(
        program, "pgo", compilers.clang(), partial(_clang_pgo, program, training), training, CLANG_FLAGS
    )


def _peer(
    program: Program, name: str, compiler: Compiler, build: Callable[[Path, Path], Path], *facts: object
) -> Path:
    """`build` gets a scratch folder and one that is kept, and returns its binary."""

    def make(kept: Path) -> None:
        kept.mkdir()
        with tempfile.TemporaryDirectory(prefix="peer-") as scratch:
            shutil.copy(build(Path(scratch), kept), kept / "program")

    recipe = (program.configure, program.make) if program.make else (program.sources, program.cflags)
    key = cache.key(sources.folder(program).name, recipe, compiler.version(), facts)
    return cache.cached(cache.root() / "peers" / program.name / f"{name}-{key}", make) / "program"


def _plain(program: Program, scratch: Path, kept: Path) -> Path:
    builder = Builder(program, compilers.clang(), scratch)
    binary = builder.build("-O3")
    sources.copy(builder.tree, kept / "tree")
    return binary


def _original(program: Program, scratch: Path, kept: Path) -> Path:
    builder = Builder(program, compilers.gcc(), scratch)
    binary = builder.build()
    # Contenders that all fail in the same way would race as if they were right.
    for command in timed_commands(program):
        run("sh", "-c", inputs.fill(command, binary, Path(tempfile.mkdtemp(dir=scratch))), cwd=builder.tree)
    sources.copy(builder.tree, kept / "tree")
    return binary


def _clang_pgo(program: Program, training: Sequence[str], scratch: Path, kept: Path) -> Path:
    return _with_profile(Builder(program, compilers.clang(), scratch), CLANG_FLAGS, training, kept)


def _thin(program: Program, training: Sequence[str], scratch: Path, kept: Path) -> Path:
    builder = Builder(program, compilers.clang(), scratch)
    return _with_profile(builder, THIN_FLAGS, [inputs.within(builder.tree, each) for each in training], kept)


def _with_profile(builder: Builder, flags: Sequence[str], training: Sequence[str], kept: Path) -> Path:
    counts = builder.scratch / "counts"
    recorded = _train(builder.build(*flags, f"-fprofile-generate={counts}"), training, counts)
    toolchain.run("llvm-profdata", "merge", *recorded, "-o", kept / "profdata")
    binary = builder.build(*flags, f"-fprofile-use={kept / 'profdata'}")
    (kept / "seconds").write_text(str(builder.seconds))
    (kept / "cpu-seconds").write_text(str(builder.cpu_seconds))
    return binary


def _native(program: Program, pgo: Path, scratch: Path, _kept: Path) -> Path:
    builder = Builder(program, compilers.clang(), scratch)
    return builder.build(*CLANG_FLAGS, NATIVE_FLAG, f"-fprofile-use={pgo.with_name('profdata')}")


def _gcc_pgo(program: Program, training: Sequence[str], scratch: Path, _kept: Path) -> Path:
    builder, counts = Builder(program, compilers.gcc(), scratch), scratch / "counts"
    _train(builder.build(*GCC_FLAGS, f"-fprofile-generate={counts}"), training, counts)
    return builder.build(*GCC_FLAGS, f"-fprofile-use={counts}")


def _bolt(pgo: Path, training: Sequence[str], scratch: Path, _kept: Path) -> Path:
    bolt, merge = (toolchain.find().path(tool) for tool in ("llvm-bolt", "merge-fdata"))
    instrumented, counts, merged, binary = (
        scratch / name for name in ("probed", "counts", "fdata", "bolted")
    )
    destination = (f"-instrumentation-file={counts / 'run'}", "-instrumentation-file-append-pid")
    run(bolt, pgo, "-instrument", *destination, "-o", instrumented)
    run(merge, *_train(instrumented, training, counts), "-o", merged)
    run(bolt, pgo, f"-data={merged}", *BOLT_FLAGS, "-o", binary)
    return binary


def _train(binary: Path, training: Sequence[str], counts: Path) -> list[Path]:
    """Runs the training commands and returns the profiles that they wrote to `counts`."""
    shutil.rmtree(counts, ignore_errors=True)  # Some builds run programs that they have just compiled.
    counts.mkdir()
    for command in training:
        if execute(command, binary).crashed:
            raise HotpaveError(f"An instrumented peer crashed in `{command}`")
    if not (recorded := sorted(counts.iterdir())):
        raise HotpaveError(f"Training {binary} recorded no profile")
    return recorded
