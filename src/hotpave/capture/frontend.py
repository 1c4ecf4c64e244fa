"""Has clang compile a recorded file to unoptimized bitcode, or finds why the file has to stay as it was built."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hotpave.capture.headers import disputed_headers
from hotpave.capture.recorded import RecordedCompilation
from hotpave.capture.statics import disputed_statics, with_names_as_built
from hotpave.capture.survey import survey
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import ToolError, first_error
from hotpave.model.program import File
from hotpave.toolchain import find, flags
from hotpave.toolchain.cache import cached
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.parallel import elsewhere
from hotpave.toolchain.tools import attempt

_TO_BITCODE = ("-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-emit-llvm", "-c", "-o", "-")
# These two tell what clang would pass over, whatever warnings the build has switched off.
_WARNINGS = ("-Wunknown-attributes", "-Wignored-optimization-argument", "-Qunused-arguments")
_PREPROCESSED = {"c": "cpp-output", "c++": "c++-cpp-output", "ir": "ir"}
_OPTIMIZE_WITH_MEANING = re.compile(rb'optimize_*\s*\(?\s*"[^)\n]*(wrapv|strict-alias|math|contract|trapv)')


def with_bitcode(
    file: File, compilation: RecordedCompilation, workspace: Workspace, store: Path, last: Sequence[str]
) -> File:
    """The file with its bitcode and survey, or with the reason that it has none. `last` follows its flags."""
    level = flags.optimization_level(compilation.given)
    file = replace(
        file, dialect=flags.dialect(compilation.given), is_optimized=level not in ("", "-O0", "-Og")
    )
    if compilation.language not in _PREPROCESSED:
        return replace(
            file, kept=f"it is {'assembly' if compilation.language == 'assembler' else 'not C or C++'}"
        )
    if compilation.complaints:
        return replace(file, kept=f"clang does not compile it: {first_error(compilation.complaints)}")
    source = compilation.ours()
    theirs = compilation.theirs()
    file = replace(file, is_by_clang=not theirs or b"\n#define __clang__ " in theirs)
    if theirs:
        headers = map(Path, elsewhere(partial(_disputed, compilation)))
        file = replace(
            file,
            disputed=frozenset(os.path.relpath(workspace.users_path(h), workspace.root) for h in headers),
        )
    if flags.lto_choice(compilation.given) == "-fno-lto":
        return replace(file, kept="it has -fno-lto")
    if theirs and (match := _OPTIMIZE_WITH_MEANING.search(theirs)):
        return replace(
            file, kept=f"clang would ignore what it asks of GCC's optimizer about {match[1].decode()}"
        )
    if b"\n#pragma scalar_storage_order" in source:
        return replace(file, kept="clang would ignore GCC's pragma scalar_storage_order")
    try:
        bitcode = as_file(_compile(source, compilation, workspace, last), store, ".bc")
    except ToolError as error:
        return replace(file, kept=str(error))
    found = survey(bitcode)
    if not file.is_by_clang:
        if (renamed := with_names_as_built(bitcode, found, file.defines)) != bitcode:
            bitcode, found = renamed, survey(renamed)
        file = replace(file, disputed=file.disputed.union(disputed_statics(found, file.defines)))
    if theirs and any(name.startswith("__kmpc_") for name in found.needs):
        return replace(file, kept="with clang it would need LLVM's OpenMP runtime")
    return replace(file, bitcode=bitcode, survey=found, kept=found.obstacle)


def _disputed(compilation: RecordedCompilation) -> set[str]:
    return disputed_headers(compilation.ours(), compilation.theirs() or b"", str(compilation.folder))


def _compile(
    source: bytes, compilation: RecordedCompilation, workspace: Workspace, last: Sequence[str]
) -> bytes:
    def for_user(text: str) -> str:
        return text.replace(f"{workspace.mirror}/", "/")

    place = [f"-ffile-compilation-dir={for_user(str(compilation.folder))}"]
    place += ["-Xclang", "-main-file-name", "-Xclang", for_user(compilation.source)]
    own = [*place, *map(for_user, compilation.flags), *last]
    arguments = ["-O3", "-gline-tables-only", *flags.LENIENT, *own, *_WARNINGS, *_TO_BITCODE]
    arguments += ["-x", _PREPROCESSED[compilation.language], "-"]
    source = source.replace(b'"%b/' % bytes(workspace.mirror), b'"/')

    def make() -> bytes:
        done = attempt("clang", *find().clang_flags, *arguments, stdin=source)
        complaints = done.stderr.decode(errors="replace")
        if done.returncode:
            raise ToolError(f"clang does not compile it: {first_error(complaints)}")
        if lost := flags.lost_meaning(arguments, complaints):
            raise ToolError(f"clang would ignore GCC's {lost}")
        return done.stdout

    return cached(make, source, *arguments)
