"""Holds a result to the original's ELF interface, so that it runs, loads and links wherever the original did."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hotpave.capture import elf
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.model.program import File, Interface, Program
from hotpave.toolchain.compile import as_file, demangle
from hotpave.toolchain.link import link, with_arguments
from hotpave.toolchain.symbols import symbols_of

_LOADER = re.compile(r"ld-(linux|musl).*")
_COMPLETE = re.compile(r"C1(?=[EIB])")
_VERSION = re.compile(r"(.*?)_?([\d.]*)")


def interface_of(binary: Path, files: Iterable[File]) -> Interface:
    """Only the project's own symbols count as exports: linkers add others, each in its own way."""
    linked = elf.inspect(binary)
    assert linked
    symbols = symbols_of(binary, "--dynamic")
    own = {name.partition("@")[0] for file in files for name in file.defines}
    exports = {name for name in symbols.defined if name.partition("@")[0] in own}
    # Every user of an inline function or a template has a copy of its own. And only GCC gives an abstract class
    # a constructor for complete objects (C1), beside the one for bases (C2).
    optional = {
        name
        for name in exports
        if name.startswith("_Z")
        and (name in symbols.weak or (_COMPLETE.search(name) and _COMPLETE.sub("C2", name) in exports))
    }
    needs = symbols.needed - symbols.weak
    return Interface(
        needed=linked.needed,
        soname=linked.soname,
        search_path=linked.search_path,
        versions=frozenset(name.rpartition("@")[2] for name in needs if "@" in name),
        unversioned=frozenset(name for name in needs if "@" not in name),
        exports=frozenset(exports),
        optional=frozenset(optional),
        hardening=linked.hardening,
    )


def breach(program: Program, binary: Path) -> str | None:
    """How a binary's interface falls short of the original's. Completes "it ..."."""
    return next(_breaches(program, interface_of(binary, program.files)), None)


def _breaches(program: Program, ours: Interface) -> Iterator[str]:
    theirs = program.interface
    for library in ours.needed:
        if library not in theirs.needed and not _LOADER.fullmatch(library):
            yield f"needs the library {library}, and the original does not"
    for version in sorted(ours.versions - theirs.versions):
        family, number = _numbered(version)
        if not any(known == family and newest >= number for known, newest in map(_numbered, theirs.versions)):
            yield f"needs symbols of the version {version}, and the original needs none so new"
    # The link of an executable has found them all.
    known = theirs.unversioned.union(*(file.needs for file in program.files))
    for name in sorted(ours.unversioned - known) if program.is_library else ():
        yield f"leaves {demangle([name])[0]} unresolved, and the original does not"
    if ours.soname != theirs.soname:
        yield f"has the soname {ours.soname}, for {theirs.soname}"
    if ours.search_path != theirs.search_path:
        yield f"looks for libraries in {ours.search_path}, for {theirs.search_path}"
    yield from (f"does not export {demangle([name])[0]}" for name in sorted(_lacking(ours, theirs)))
    yield from (f"exports {demangle([name])[0]}" for name in sorted(_lacking(theirs, ours)))
    yield from (f"lacks {measure}" for measure in sorted(theirs.hardening - ours.hardening))


def _lacking(one: Interface, other: Interface) -> frozenset[str]:
    """The exports that one of them lacks. Compilers differ in which symbols they make weak."""
    return other.exports - other.optional - one.exports


def _numbered(version: str) -> tuple[str, tuple[int, ...]]:
    match = _VERSION.fullmatch(version)
    assert match
    return match[1], tuple(int(part) for part in match[2].split(".") if part)


def mended(program: Program, libraries: Iterable[Path]) -> Program:
    """The program with the arguments that make lld give the build's objects the original's interface.

    `libraries` are the files that the original link read.
    """
    program = replace(program, interface=interface_of(program.original, program.files))
    trial = program.store / "relinked"
    try:
        link(program, {}, trial, ["--strip-all"])
        ours = interface_of(trial, program.files)
        if arguments := list(_mends(program, ours, libraries)):
            program = with_arguments(program, arguments)
            link(program, {}, trial, ["--strip-all"])
            ours = interface_of(trial, program.files)
    except ToolError as error:
        raise HotpaveError(f"lld cannot repeat the link of {program.name}: {error}") from None
    if problem := next(_breaches(program, ours), None):
        raise HotpaveError(f"lld cannot repeat the link of {program.name}: linked by lld, it {problem}")
    return program


def _mends(program: Program, ours: Interface, libraries: Iterable[Path]) -> Iterator[str]:
    theirs = program.interface
    if extra := sorted(name.partition("@")[0] for name in _lacking(theirs, ours)):
        script = "{ local: " + "".join(f'"{name}"; ' for name in extra) + "};"
        yield f"--version-script={as_file(script.encode(errors='surrogateescape'), program.store, '.map')}"
    for name in sorted(_lacking(ours, theirs)):
        yield f"--export-dynamic-symbol={name.partition('@')[0]}"
    # GNU ld also keeps a library that only another library needs.
    if missing := set(theirs.needed) - set(ours.needed):
        found = (path for path in libraries if (linked := elf.inspect(path)) and linked.soname in missing)
        yield from ("--push-state", "--no-as-needed", "-Bdynamic", *map(str, found), "--pop-state")
    if "immediate binding" in theirs.hardening - ours.hardening:
        yield from ("-z", "now")
