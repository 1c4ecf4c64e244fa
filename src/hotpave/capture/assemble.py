"""Makes a program of a recorded link: its files, each with its bitcode or its reason to stay, and its line."""

import os
import platform
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from hotpave import toolchain
from hotpave.capture import elf
from hotpave.capture.frontend import with_bitcode
from hotpave.capture.headers import included_headers
from hotpave.capture.interface import mended
from hotpave.capture.recorded import RecordedCompilation, RecordedLink, Recording
from hotpave.capture.replay import Member, Replay
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.model.program import Archive, File, Link, Program
from hotpave.model.progress import Progress
from hotpave.toolchain import flags
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.patchelf import patchelf
from hotpave.toolchain.symbols import symbols_of_each

ALL_UNOPTIMIZED = "Every file has -O0, which would leave nothing to optimize, so -O3 takes its place."


@dataclass(frozen=True)
class Assembler:
    recording: Recording
    workspace: Workspace
    scratch: Path
    progress: Progress
    last: Sequence[str] = ()
    """The flags that follow each file's own when hotpave compiles it."""

    def program(self, name: str, link: RecordedLink, binary: Path, archive: Path | None = None) -> Program:
        """`binary` is the link's output as the build left it. `archive` is the one input to optimize, if any."""
        store = Path(tempfile.mkdtemp(prefix="program-", dir=self.scratch))
        try:
            replay = Replay(link, self.recording, self.workspace, store, archive)
        except ToolError as error:
            raise HotpaveError(f"lld cannot repeat the link of {name}: {error}") from None
        members = [word for word in replay.words if isinstance(word, Member)]
        compilations = [member.compilation for member in members if member.compilation]
        if not compilations:
            raise HotpaveError(
                f"{name} is linked from no file that the build compiled. The build has to call cc, gcc, clang "
                "or their C++ twins; if it found nothing to do, let it clean first."
            )
        for given in (compilation.given for compilation in compilations):
            if kind := flags.instrumentation(given):
                raise HotpaveError(f"{name} is built {kind}; give hotpave a release build")
        _refuse_script_naming(members, link, name)
        original, linked = self._original(binary, store)
        numbers = iter(range(len(members)))
        words = (next(numbers) if isinstance(word, Member) else word for word in replay.words)
        files = self._with_inferred_disputes(self._files(members, link, store), members)
        is_movable = archive or link.is_shared or "position independence" in linked.hardening
        for_llc = [flag for each in compilations for flag in flags.for_code_generator(each.flags)]
        program = Program(
            name=name,
            files=files,
            link=Link(replay.folder, (*words, *_as_finished(linked))),
            original=original,
            store=store,
            triple=next(
                (file.survey.triple for file in files if file.survey), f"{platform.machine()}-linux-gnu"
            ),
            codegen_flags=(f"-relocation-model={'pic' if is_movable else 'static'}", *dict.fromkeys(for_llc)),
            is_library=bool(archive) or link.is_shared,
            archive=_archive(replay, archive, original) if archive else None,
        )
        wrapped = _wrapped(program, by_lld="lld" in Path(link.linker).resolve().name)
        public = self._bound_to_users(files, compilations) if program.is_library else {}
        return mended(program, link.inputs.values()).keeping(wrapped | public | _odd_ones_out(program))

    def _with_inferred_disputes(self, files: tuple[File, ...], members: list[Member]) -> tuple[File, ...]:
        """A file that clang cannot even preprocess shares the disputes of other files over its headers."""
        disputed = frozenset[str]().union(*(file.disputed for file in files))
        return tuple(
            replace(file, disputed=disputed & self._headers(member.compilation))
            if disputed and member.compilation and member.compilation.complaints
            else file
            for file, member in zip(files, members, strict=True)
        )

    def _bound_to_users(self, files: tuple[File, ...], own: list[RecordedCompilation]) -> dict[str, str]:
        """A header that code outside a library includes is public, and its other users keep their compiler."""
        if not any(file.disputed for file in files):
            return {}
        sources = {each.path for each in own}
        outside = (each for each in self.recording.compilations.values() if each.path not in sources)
        public = set[str]().union(*map(self._headers, outside))
        return {
            file.name: f"{header} declares other things to clang than to the compiler of the library's users"
            for file in files
            for header in sorted(file.disputed & public)
        }

    def _headers(self, compilation: RecordedCompilation) -> set[str]:
        paths = included_headers(compilation.theirs() or b"", str(compilation.folder))
        return {self._from_root(Path(path)) for path in paths}

    def _from_root(self, path: Path) -> str:
        return os.path.relpath(self.workspace.users_path(path), self.workspace.root)

    def _original(self, binary: Path, store: Path) -> tuple[Path, elf.Linked]:
        """A copy of it, which looks for its libraries in the user's tree and not in the private one."""
        original = Path(shutil.copy(binary, store / "original"))
        linked = elf.inspect(original)
        assert linked
        if linked.search_path and (mirror := str(self.workspace.mirror)) in linked.search_path:
            linked = replace(linked, search_path=linked.search_path.replace(mirror, ""))
            style = ["--force-rpath"] * linked.search_path_is_old_style
            patchelf(original, original, "--set-rpath", linked.search_path or "", *style)
        return original, linked

    def _files(self, members: list[Member], link: RecordedLink, store: Path) -> tuple[File, ...]:
        last = [*self.last, *["-mfix-cortex-a53-835769"] * ("--fix-cortex-a53-835769" in link.given)]
        compiled = [each.compilation for each in members if each.compilation]
        if {flags.optimization_level(each.given) for each in compiled if each.language != "assembler"} == {
            "-O0"
        }:
            self.progress.note(ALL_UNOPTIMIZED)
            last.append("-O3")
        names = _numbered([self._name(member) for member in members], "#")
        tags = _numbered([re.sub(r"[^A-Za-z0-9]", "_", name) for name in names], "_")
        symbols = symbols_of_each([member.path for member in members])

        def load(number: int) -> File:
            member, own = members[number], symbols[number]
            file = File(
                names[number], tags[number], member.path, frozenset(own.defined), frozenset(own.needed)
            )
            if not member.compilation:
                return replace(
                    file, kept="the build did not compile it from C or C++, or changed it afterwards"
                )
            return with_bitcode(file, member.compilation, self.workspace, store, last)

        def size(number: int) -> int:
            return compilation.size if (compilation := members[number].compilation) else 0

        return tuple(for_each_file(load, range(len(members)), size, self.progress))

    def _name(self, member: Member) -> str:
        return self._from_root(member.compilation.path) if member.compilation else member.label


def _refuse_script_naming(members: list[Member], link: RecordedLink, name: str) -> None:
    """The objects get other names and are cut in parts, so a script would no longer find their sections."""
    line = "\0".join(["", *link.arguments])
    for script in re.findall(r"\0(?:-T\0?|--?script[=\0])([^\0]+)", line):
        kept = link.inputs.get(link.absolute(script))
        text = re.sub(r"(?s)/\*.*?\*/", "", kept.read_text(errors="replace")) if kept else ""
        for pattern in re.findall(r"[\w*?+-][\w*?.+-]*\.[oa]\b(?=\s*[(:])", text):
            parts = (part for member in members for part in re.split(r"[/()]", member.label))
            if any(fnmatchcase(part, pattern) for part in parts):
                raise HotpaveError(
                    f"lld cannot repeat the link of {name}: {script} chooses sections by the file name "
                    f"{pattern}, and hotpave's objects have other names. Choose them by a section's name."
                )


def _numbered(names: list[str], separator: str) -> list[str]:
    """The names, with a number after each that has come before."""
    unique: dict[str, None] = {}
    for name in names:
        number = 1
        while (candidate := f"{name}{separator}{number}" if number > 1 else name) in unique:
            number += 1
        unique[candidate] = None
    return list(unique)


def _as_finished(linked: elf.Linked) -> Iterator[str]:
    """The arguments for what the linker did by itself, and for what the build did to the file afterwards."""
    if ".symtab" not in linked.sections:
        yield "--strip-all"
    elif ".debug_line" not in linked.sections:
        yield "--strip-debug"
    if linked.search_path is not None:
        yield f"-rpath={linked.search_path}"
        yield "--disable-new-dtags" if linked.search_path_is_old_style else "--enable-new-dtags"
    if linked.has_executable_stack:
        yield from ("-z", "execstack")


def _archive(replay: Replay, archive: Path, host: Path) -> Archive:
    shutil.copyfile(archive, built := host.with_suffix(".a"))
    members = (member for library in replay.libraries.values() for member in library.members)
    return Archive(built, tuple((name, member.path) for name, member in members))


def _wrapped(program: Program, *, by_lld: bool) -> dict[str, str]:
    """GNU ld does not wrap a call in the file that defines the function, so such a file must keep to itself.

    lld does wrap it. The file's object therefore gets a second name for the function, which its own calls use.
    """
    names = set(re.findall(r"-wrap[= ](\S+)", " ".join(program.link.arguments)))
    reasons = {}
    for file in program.files:
        for name in sorted(names & file.defines):
            reasons[file.name] = f"it defines {name}, which --wrap redirects"
            if not by_lld:
                # The second name is global too, so that a strong definition still overrides a weak one.
                place, own = elf.place_of(file.built, name), f"{name}.llvm.unwrapped"
                toolchain.run("llvm-objcopy", f"--redefine-sym={name}={own}", file.built)
                edits = (f"--set-symbol-visibility={own}=hidden", f"--add-symbol={name}={place}")
                toolchain.run("llvm-objcopy", *edits, file.built)
    return reasons


def _odd_ones_out(program: Program) -> dict[str, str]:
    """LLVM refuses to share code between files that disagree on the size of a type, as with -fshort-wchar."""
    abis = {name: file.survey.abi for name, file in program.taken.items() if file.survey and file.survey.abi}
    usual = max(counts := Counter(abis.values()), key=counts.__getitem__, default=())
    reason = "its flags give types or addresses other sizes than in most files"
    return {name: reason for name, abi in abis.items() if abi != usual}
