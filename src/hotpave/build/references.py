"""The two builds that hotpave's own must match and should beat. Neither has any change of ours in it."""

from pathlib import Path

from hotpave.build.base import with_pgo
from hotpave.build.inlining import resume_inlining
from hotpave.ir import Module
from hotpave.model.program import Program
from hotpave.toolchain.compile import as_file, generate_code, optimize
from hotpave.toolchain.link import link


def build_plain(program: Program, output: Path) -> Path:
    return link_whole(program, optimize(program.bitcode, "default<O3>"), output)


def build_pgo(program: Program, prepared: bytes, counts: str, output: Path) -> Path:
    """What `clang -O3 -flto -fprofile-use` does."""
    module = Module.parse(with_pgo(prepared, counts, "lto-pre-link<O3>", output.parent))
    return link_whole(program, optimize(resume_inlining(module).bitcode(), "lto<O3>"), output)


def link_whole(program: Program, bitcode: bytes, output: Path) -> Path:
    link(program, [as_file(generate_code(bitcode, *program.codegen_flags), output.parent)], output)
    return output
