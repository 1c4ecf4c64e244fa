"""Lets code cross files, by ThinLTO: a link of the files' summaries decides, and then each file imports alone."""

import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from hotpave.build.assumptions import interposable
from hotpave.ir import Module
from hotpave.ir.marks import UNSHARED
from hotpave.model.program import File, Program
from hotpave.model.progress import Progress
from hotpave.toolchain import clang, run
from hotpave.toolchain.compile import TRUST_DEBUG_INFORMATION, UNVERIFIED, as_file
from hotpave.toolchain.link import link
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.steps import size_of
from hotpave.versions.movable import naming_symbols

_SWITCHING = re.compile(r"(swap|set|make)context|\w+_fcontext|co_switch|coro_transfer|[re]?sp")
# Each of these gives another answer on another thread, although LLVM takes it for a constant.
_PER_THREAD = ("__errno_location", "__h_errno_location", "pthread_self")
# -O0 makes the pipeline cheap that cannot be switched off. The module that we want is saved before it.
_IMPORT = ("-O0", "-w", "-c", "-emit-llvm", "-fno-discard-value-names", "-save-temps=obj")
_FOR_LLVM = ("-mllvm", "-use-source-filename-for-promoted-locals", "-mllvm", TRUST_DEBUG_INFORMATION)


def may_switch_stacks(program: Program) -> bool:
    """Whether a function may go on in another thread than it began in, as a fiber's does."""
    words = [file.needs for file in program.files] + [survey.words_in_assembly for survey in program.surveys]
    has_foreign_code = any(not file.survey for file in program.files)
    return has_foreign_code or any(_SWITCHING.fullmatch(word) for own in words for word in own)


def hold_back(
    module: Module, preemptible: Collection[str], *, has_assembly: bool, switches_stacks: bool
) -> None:
    """Keeps the functions that rely on their file from being imported. ThinLTO imports none that is `noinline`."""
    bound = naming_symbols(module) if has_assembly else set()
    bound.update(interposable(module, preemptible))
    if switches_stacks:
        finders = (
            f for f in module.functions if f.intrinsic == "threadlocal.address" or f.name in _PER_THREAD
        )
        bound |= {call.function for finder in finders for call in finder.callers}
    for function in (each for each in bound if "noinline" not in each.attributes):
        function.attributes.remove("alwaysinline")
        function.attributes.add("noinline")
        function.attributes.add(UNSHARED, "")


def release(module: Module) -> None:
    """Undoes `hold_back`, once nothing more is imported."""
    for function in module.functions:
        if UNSHARED in function.attributes:
            function.attributes.remove(UNSHARED, "noinline")


def with_summary(bitcode: bytes) -> bytes:
    return run("opt", "-module-summary", *UNVERIFIED, stdin=bitcode)


def import_across(program: Program, modules: Mapping[str, Path], progress: Progress) -> dict[str, Path]:
    """Each file with what it imports, and with the symbols made local that no other file needs.

    The members of a static library stay apart: whoever links it may take some and replace others.
    """
    if program.archive or not modules:
        return dict(modules)
    progress.step("Importing across files")
    with tempfile.TemporaryDirectory(dir=program.store) as name:
        folder, files = Path(name), [program.taken[name] for name in modules]
        inputs = {file.name: folder / f"{number:06}.bc" for number, file in enumerate(files)}
        for file in files:
            inputs[file.name].symlink_to(modules[file.name])
        options = ["--thinlto-index-only", *(f"--undefined={symbol}" for symbol in _used_unseen(program))]
        link(program, {name: [path] for name, path in inputs.items()}, folder / "index", options)

        def load(file: File) -> Path:
            source = inputs[file.name]
            with tempfile.TemporaryDirectory(dir=folder) as own:
                index = f"-fthinlto-index={source}.thinlto.bc"
                clang(*_IMPORT, *_FOR_LLVM, index, "-x", "ir", source, "-o", Path(own, "out"))
                return as_file(Path(own, "out.3.import.bc").read_bytes(), program.store, ".bc")

        imported = for_each_file(load, files, lambda file: size_of(modules[file.name]), progress)
    return dict(zip(modules, imported, strict=True))


def _used_unseen(program: Program) -> list[str]:
    """The linker cannot see names in inline assembly, nor that code which is added later may call a wrapper."""
    words = {word for survey in program.surveys for word in survey.words_in_assembly}
    defined = {name for survey in program.surveys for name in survey.defines}
    return sorted(name for name in defined if name in words or name.startswith("__wrap_"))
