"""The builds by LLVM alone, with no change of ours in them. hotpave's own should beat them."""

from collections.abc import Collection
from pathlib import Path

from hotpave.build.base import each_file, simplify_and_import
from hotpave.build.counts import Counts
from hotpave.build.finishing import debug_flags, link_finished
from hotpave.model.program import File, Objects, Program
from hotpave.model.progress import Progress
from hotpave.toolchain.steps import object_of, optimized


def plain_objects(program: Program, progress: Progress) -> Objects:
    """What `clang -O3` makes of each file."""

    def compile_file(file: File) -> Path:
        assert file.bitcode
        return object_of(
            optimized(file.bitcode, "default<O3>", *debug_flags(program)), *program.codegen_flags
        )

    return {name: [path] for name, path in each_file(program, compile_file, progress).items()}


def build_plain(program: Program, output: Path, progress: Progress) -> Path:
    return link_finished(program, plain_objects(program, progress), output)


def build_pgo(program: Program, keep: Collection[str], counts: str, output: Path, progress: Progress) -> Path:
    """What `clang -O3 -flto=thin -fprofile-use` does."""
    profile = Counts.of(counts, program.store)
    imported = simplify_and_import(program, keep, profile, progress, parts_long_calls=False)

    def compile_file(file: File) -> Path:
        return object_of(
            optimized(imported[file.name], "thinlto<O3>", *debug_flags(program)), *program.codegen_flags
        )

    objects = each_file(program, compile_file, progress)
    return link_finished(program, {name: [path] for name, path in objects.items()}, output)
