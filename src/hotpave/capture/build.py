"""Captures the programs that a user's own build command makes."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from hotpave.capture import elf, libtool
from hotpave.capture.checks import link_options, refuse_instrumented, source_date
from hotpave.capture.prepare import prepare
from hotpave.capture.replay import RecordedLink, program_from
from hotpave.capture.shell import Conditions, tail
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress
from hotpave.toolchain.standins import StandIns


def capture_build(
    source: Source, workspace: Workspace, scratch: Path, progress: Progress, extra_flags: Sequence[str]
) -> tuple[Program, ...]:
    assert source.build is not None
    for name in source.binaries:
        if not workspace.file(name).is_relative_to(workspace.mirror):
            raise HotpaveError(f"{name} is outside the project's folder; name its build folder with --tree")
    tools = _run_build(source.build, workspace, scratch, extra_flags)
    refuse_instrumented(tools.compilations())
    links = [RecordedLink(record) for record in tools.links()]
    chosen = {name: _link_of(name, workspace, links) for name in source.binaries}
    chosen |= _libraries(chosen, workspace, links)
    options = link_options([*tools.compilations(), [*extra_flags]])
    programs = []
    for name, link in chosen.items():
        place = workspace.places[name] = libtool.real_file(workspace.file(name))
        built = elf.inspect(place)
        stripped = ["--strip-all"] if built and built.stripped else []
        programs.append(program_from(name, link, workspace, options + stripped))
    workspace.entry = workspace.commands_path(Path(os.path.normpath(workspace.root / source.binaries[0])))
    workspace.remember()
    return tuple(programs)


def _run_build(command: str, workspace: Workspace, scratch: Path, extra_flags: Sequence[str]) -> StandIns:
    renamed = [f"-ffile-prefix-map={workspace.mirror}/=/"] if workspace.in_mirror else []
    tools = StandIns(scratch / "tools", last=[*renamed, *extra_flags], runnable=True)
    sources = prepare(workspace, tools)
    workspace.env = tools.environment()
    (scratch / "tmp").mkdir(exist_ok=True)
    env = {"TMPDIR": str(scratch / "tmp")}
    if "SOURCE_DATE_EPOCH" not in os.environ:
        env |= source_date(sources)
    log = scratch / "build.log"
    finished = workspace.run(os.fsdecode(tools.redirect(os.fsencode(command))), log, log, env, Conditions())
    if finished.status:
        raise HotpaveError(f"the build `{command}` failed with status {finished.status}:{tail(log)}")
    return tools


def _link_of(name: str, workspace: Workspace, links: list[RecordedLink]) -> RecordedLink:
    path = libtool.real_file(workspace.file(name))
    if not path.is_file():
        made = sorted({_name(link, workspace) for link in links if workspace.file(link.output).exists()})
        hint = f" It made: {', '.join(made[:10])}" if made else ""
        raise HotpaveError(f"the build did not make {name}.{hint}")
    built = elf.inspect(path)
    if not built:
        raise HotpaveError(
            f"{name} is not an executable or a shared library. "
            "For a static library or a script, name the program that uses it or that it starts."
        )
    host = elf.inspect(Path(sys.executable))
    if host and built.machine != host.machine:
        raise HotpaveError(f"{name} is built for another kind of processor than this machine's")
    for link in reversed(links):
        if link.linked and link.linked.build_id == built.build_id:
            return link
    raise HotpaveError(
        f"the build did not link {name} with hotpave's compiler. It has to honour CC and CXX, or call cc, "
        "gcc or clang; if it found nothing to do, let it clean first."
    )


def _name(link: RecordedLink, workspace: Workspace) -> str:
    return os.path.relpath(workspace.users_path(workspace.file(link.output)), workspace.root)


def _libraries(
    chosen: dict[str, RecordedLink], workspace: Workspace, links: list[RecordedLink]
) -> dict[str, RecordedLink]:
    """The shared libraries of this build that the chosen programs load, directly or not."""
    offered = {
        link.linked.soname or link.output.name: link
        for link in links
        if link.linked and workspace.file(link.output).is_file()
    }
    found = {}
    users = list(chosen.values())
    for user in users:
        for needed in user.linked.needed if user.linked else ():
            library = offered.get(Path(needed).name)
            if library and library not in users:
                users.append(library)
                found[_name(library, workspace)] = library
    return found
