"""Links a binary that the user may get: with the symbols that the source gave, and as an archive if that is asked."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hotpave.capture import archives
from hotpave.model.program import ADDED, Objects, Program, plain_name
from hotpave.toolchain import run
from hotpave.toolchain.compile import as_file
from hotpave.toolchain.link import link, response_file
from hotpave.toolchain.symbols import symbols_of


def debug_flags(program: Program) -> tuple[str, ...]:
    """For `opt`: the line tables that only the report needed cost time, if the link drops them anyway."""
    return ("-strip-debug",) * any(
        word in ("--strip-debug", "--strip-all") for word in program.link.arguments
    )


def link_finished(program: Program, objects: Objects, output: Path, extra: Sequence[str] = ()) -> Path:
    """For a static library, `output` is the program that runs it, linked from the very members in `deliverable`."""
    if program.archive:
        objects, extra = _pack(program, objects, deliverable(program, output)), ()
    link(program, objects, output, extra)
    _restore_names(output, program.store)
    return output


def deliverable(program: Program, binary: Path) -> Path:
    """What the user gets of a finished binary."""
    return binary.with_suffix(".a") if program.archive else binary


def _restore_names(path: Path, store: Path, *, localize: bool = False) -> None:
    """Debuggers find functions, and the class of an object through its vtable, by their symbols."""
    suffixed = sorted(name for name in symbols_of(path, "--defined-only").defined if name != plain_name(name))
    if not suffixed:
        return

    def listed(lines: Sequence[str]) -> Path:
        return as_file(os.fsencode("".join(f"{line}\n" for line in lines)), store, ".names")

    pairs = listed([f"{name} {plain_name(name)}" for name in suffixed])
    run(
        "llvm-objcopy",
        *[f"--localize-symbols={listed(suffixed)}"] * localize,
        f"--redefine-syms={pairs}",
        path,
    )


def _pack(program: Program, objects: Objects, path: Path) -> Objects:
    """Writes the archive with one member for each file, as before, and returns those members."""
    assert program.archive
    joined = {name: [_joined(parts, program.store)] for name, parts in objects.items() if name != ADDED}
    ours = {file.built: joined[file.name][0] for file in program.files if file.name in joined}
    members = [(name, ours.get(built, built).read_bytes()) for name, built in program.archive.members]
    members += [(b"hotpave-%d.o" % n, part.read_bytes()) for n, part in enumerate(objects.get(ADDED, ()))]
    archives.write(path, members)
    run("llvm-ar", "--format=gnu", "sD", path)
    return {**objects, **joined}


def _joined(parts: Sequence[Path], store: Path) -> Path:
    with tempfile.TemporaryDirectory(dir=store) as folder:
        member = Path(folder, "member.o")
        run("ld.lld", "-r", "--unique", response_file(parts, store), "-o", member)
        _restore_names(member, store, localize=True)
        _weaken_versions(member)
        return as_file(member.read_bytes(), store)


def _weaken_versions(member: Path) -> None:
    """Another library may have the same inline function, and the same versions of it, such as `f.baseline`."""
    symbols = symbols_of(member)
    versions = (name for name in symbols.defined - symbols.weak if name.partition(".")[0] in symbols.weak)
    if options := [f"--weaken-symbol={name}" for name in sorted(versions)]:
        run("llvm-objcopy", *options, member)
