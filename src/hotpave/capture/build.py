"""Captures the programs that a user's own build command makes."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from hotpave.capture import elf, libtool
from hotpave.capture.checks import source_date
from hotpave.capture.companions import Companions
from hotpave.capture.prepare import MOUNTS_ADVICE, prepare
from hotpave.capture.products import Product, choose_products, find_products
from hotpave.capture.recorded import RecordedLink
from hotpave.capture.replay import program_from
from hotpave.capture.shell import Conditions, tail
from hotpave.capture.workspace import Workspace
from hotpave.model.errors import HotpaveError, last_lines
from hotpave.model.program import Program, Source
from hotpave.model.progress import Progress
from hotpave.toolchain.standins import StandIns

MOST_ERRORS = 3


def capture_build(
    source: Source, workspace: Workspace, scratch: Path, progress: Progress, extra_flags: Sequence[str]
) -> tuple[tuple[Program, ...], Companions]:
    assert source.build is not None
    for name in source.binaries:
        if not workspace.file(name).is_relative_to(workspace.mirror):
            raise HotpaveError(f"{name} is outside the project's folder; name its build folder with --tree")
    tools = _run_build(source.build, workspace, scratch, extra_flags)
    made = find_products(workspace, [RecordedLink(path) for path in tools.links()])
    products = choose_products(source.binaries, workspace, made)
    programs = tuple(_program(product, workspace, tools) for product in products)
    for product in products:
        if left_out := product.link.compiled_elsewhere(workspace):
            progress.note(
                f"{product.name} links code that hotpave cannot optimize: {', '.join(left_out[:10])}"
            )
    tools.stop_recording()
    _get_ready_for_workloads(workspace, products)
    chosen = {product.link for product in products}
    return programs, Companions(workspace, [product for product in made if product.link not in chosen])


def _run_build(command: str, workspace: Workspace, scratch: Path, extra_flags: Sequence[str]) -> StandIns:
    renamed = [f"-ffile-prefix-map={workspace.mirror}/=/"] if workspace.in_mirror else []
    tools = StandIns(scratch / "tools", last=[*renamed, *extra_flags], runnable=True)
    sources = prepare(workspace, tools)
    workspace.env = tools.environment()
    (scratch / "tmp").mkdir()
    env = {"TMPDIR": str(scratch / "tmp")}
    if "SOURCE_DATE_EPOCH" not in os.environ:
        env |= source_date(sources)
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


def _program(product: Product, workspace: Workspace, tools: StandIns) -> Program:
    copy = str(workspace.mirror)
    needs_copy = any(library.startswith(copy) for library in product.linked.needed)
    if workspace.in_mirror and (needs_copy or elf.holds_data(product.files[0], os.fsencode(copy))):
        raise HotpaveError(
            f"the build writes its own folder's path into {product.name}. {MOUNTS_ADVICE}, "
            "or have the build use a relative path."
        )
    if ".debug_line" not in product.linked.sections:
        product.link.arguments.insert(0, "--strip-debug")
    if ".symtab" not in product.linked.sections:
        product.link.arguments.append("--strip-all")
    if product.link.linked and product.linked.search_path != product.link.linked.search_path:
        product.link.set_search_path(product.linked.search_path)
    return program_from(product.name, product.link, workspace, keep_lines=tools.asked_for_lines())


def _get_ready_for_workloads(workspace: Workspace, products: list[Product]) -> None:
    for product in products:
        workspace.add_program(product.name, product.files)
    workspace.entry = workspace.commands_path(Path(os.path.normpath(workspace.root / products[0].name)))
    relinking = [libtool.stop_relinking(workspace.file(product.name)) for product in products]
    if workspace.in_mirror or any(relinking):
        # A candidate's search path names the user's own tree or the place of installation.
        libraries = [workspace.users_path(p.files[0].parent) for p in products if p.link.is_shared]
        folders = [*map(str, map(workspace.commands_path, libraries)), os.environ.get("LD_LIBRARY_PATH")]
        workspace.env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    workspace.remember()
