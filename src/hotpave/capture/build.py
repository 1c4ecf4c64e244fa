"""Captures the programs that a user's own build command makes."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from hotpave.capture import elf, libtool
from hotpave.capture.assemble import Assembler
from hotpave.capture.prepare import MOUNTS_ADVICE, prepare, source_date
from hotpave.capture.products import Product, choose_products, find_products
from hotpave.capture.recorded import Recording
from hotpave.capture.shell import Conditions, tail
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError, last_lines
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress
from hotpave.toolchain.standins import StandIns

MOST_ERRORS = 3


def capture_build(
    source: Source, workspace: Workspace, scratch: Path, progress: Progress, extra_flags: Sequence[str]
) -> tuple[Program, ...]:
    assert source.build is not None
    for name in source.binaries:
        if not workspace.file(name).is_relative_to(workspace.mirror):
            raise HotpaveError(f"{name} is outside the project's folder; name its build folder with --tree")
    tools = _run_build(source.build, workspace, scratch, progress)
    tools.stop_recording()
    recording = Recording(tools)
    products = choose_products(source.binaries, workspace, find_products(workspace, recording.links))
    _tell_of_other_folders(recording, workspace, scratch, progress)
    progress.step("Reading the files with clang")
    assembler, programs = Assembler(recording, workspace, scratch, progress, extra_flags), []
    for product in products:
        _refuse_path_of_copy(product, workspace)
        programs.append(assembler.program(product.name, product.link, product.files[0], product.archive))
    _get_ready_for_workloads(workspace, products)
    return tuple(programs)


def _run_build(command: str, workspace: Workspace, scratch: Path, progress: Progress) -> StandIns:
    renamed = [f"-ffile-prefix-map={workspace.mirror}/=/"] if workspace.in_mirror else []
    tools = StandIns(scratch / "tools", workspace.began, renamed)
    sources = prepare(workspace, tools)
    workspace.env = tools.environment()
    (scratch / "tmp").mkdir()
    env = {"TMPDIR": str(scratch / "tmp")}
    # A command may count on these as a Makefile does. Elsewhere they would change what configure chooses.
    for name, usual in {"CC": "cc", "CXX": "c++"}.items():
        if name not in os.environ and re.search(rf"\$\{{?{name}\b", command):
            env[name] = usual
    if "SOURCE_DATE_EPOCH" not in os.environ:
        env |= source_date(sources)
    progress.watch(lambda: f"{len(tools.compilations())} files compiled")
    log = scratch / "build.log"
    finished = workspace.run(os.fsdecode(tools.redirect(os.fsencode(command))), log, log, env, Conditions())
    if finished.status:
        raise HotpaveError(f"the build `{command}` failed with status {finished.status}:{_cause(log)}")
    return tools


def _cause(log: Path) -> str:
    """The end of a log, after its first errors: under `make -j` much else may follow those."""
    end = tail(log)
    with log.open("rb") as file:
        errors = islice((line for line in file if re.search(rb"\berror: ", line)), MOST_ERRORS)
        earlier = "".join(line for line in map(last_lines, errors) if line not in end)
    return f"{earlier}\n    ...{end}" if earlier else end


def _tell_of_other_folders(
    recording: Recording, workspace: Workspace, scratch: Path, progress: Progress
) -> None:
    written = {each.output.parent for each in recording.compilations.values() if each.output}
    for folder in sorted(each for each in written if not each.is_relative_to(scratch)):
        if not workspace.is_private(folder):
            name = os.path.relpath(folder, workspace.root)
            progress.note(f"The build wrote to your own {name}; with --tree {name} it gets a private copy.")


def _refuse_path_of_copy(product: Product, workspace: Workspace) -> None:
    copy = str(workspace.mirror)
    needs_copy = any(library.startswith(copy) for library in product.linked.needed)
    if workspace.in_mirror and (needs_copy or elf.holds_data(product.files[0], os.fsencode(copy))):
        raise HotpaveError(
            f"the build writes its own folder's path into {product.name}. {MOUNTS_ADVICE}, "
            "or have the build use a relative path."
        )


def _get_ready_for_workloads(workspace: Workspace, products: list[Product]) -> None:
    for product in products:
        workspace.add_program(product.name, product.files)
    entries = [workspace.users_path(p.files[0]) if p.archive else workspace.root / p.name for p in products]
    workspace.entry = workspace.commands_path(Path(os.path.normpath(entries[0])))
    relinking = [libtool.stop_relinking(workspace.file(entry)) for entry in entries]
    if workspace.in_mirror or any(relinking):
        # A candidate's search path names the user's own tree or the place of installation.
        libraries = [workspace.users_path(p.files[0].parent) for p in products if p.link.is_shared]
        folders = [*map(str, map(workspace.commands_path, libraries)), os.environ.get("LD_LIBRARY_PATH")]
        workspace.env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    workspace.remember()
