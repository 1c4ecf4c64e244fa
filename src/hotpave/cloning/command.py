"""`hotpave clone`: clones, selectors, hooks and a monitor, as a spec or the source asks for them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hotpave.cloning import learned
from hotpave.cloning.cloned_program import ClonedProgram, Learned
from hotpave.cloning.family import Family
from hotpave.cloning.own_code import OwnCode
from hotpave.cloning.own_sources import OwnSources, compile_sources
from hotpave.cloning.requests import Requests
from hotpave.cloning.spec import SELECTORS, Cloned, ClonedFunction, MadeClone, Spec
from hotpave.cloning.specs import load_spec, spec_of
from hotpave.cloning.training import train as train_selectors
from hotpave.cloning.tree import describe, require_scikit_learn
from hotpave.ir import Block
from hotpave.measure.runner import Workload
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.model.files import PathLike, write_atomically
from hotpave.model.program import Binaries, Source
from hotpave.model.progress import Progress
from hotpave.model.settings import Settings
from hotpave.passes.driver import unknown
from hotpave.pipeline.steps.outputs import Outputs
from hotpave.pipeline.steps.session import Session, open_session
from hotpave.toolchain.compile import compile_c


def clone(
    sources: Any = (),
    *,
    spec: PathLike | Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    template: PathLike | None = None,
    cflags: str = "",
    build: str | None = None,
    binary: Any = (),
    tree: Any = (),
    train: Any = (),
    install: bool = False,
    progress: Progress | None = None,
) -> Cloned:
    """Does what `hotpave clone` does in the current folder. `spec` is a TOML file, or its content as a dict.

    >>> hotpave.clone("a.c", spec={"clone": [{"function": "f", "options": ["-O3", "-Os"]}]}, output="prog")

    Raises HotpaveError for bad input.
    """
    root, progress = Path.cwd(), progress or Progress()
    if isinstance(spec, Mapping) or spec is None:
        asked, folder = spec_of(spec or {}), root
    else:
        asked, folder = load_spec(Path(spec)), Path(spec).absolute().parent
    given = {"sources": sources, "cflags": cflags, "build": build, "binary": binary, "tree": tree}
    # Settings insists on a workload, which only a learned selector needs here.
    settings = Settings.of(given | {"install": install, "train": train or asked.train or ":"})
    commands, source = settings.train if train or asked.train else (), settings.source(root)
    if template:
        return _write_template(source, root, asked, Path(template), progress)
    kept = [
        *([Path(spec)] if isinstance(spec, str | os.PathLike) else []),
        *(folder / s for s in asked.sources),
    ]
    outputs = Outputs(source, root, Path(output) if output else None, install, kept, commands)
    _check_needs(asked, commands)
    own = compile_sources(asked.sources, asked.libraries, folder)
    with _session(source, root, asked, progress) as (session, requests):
        outputs.check_tree(session)
        _check_needs(requests.spec, commands)
        _check_own_functions(requests, own)
        return _make(session, requests, own, commands, outputs)


def _write_template(source: Source, root: Path, spec: Spec, path: Path, progress: Progress) -> Cloned:
    if path.exists():
        raise HotpaveError(f"{path} exists already, and --template overwrites nothing")
    code = OwnCode()
    with _session(source, root, spec, progress) as (_, requests):
        requests.carry_out(code)
    write_atomically(path, code.template(path.name))
    return Cloned(outputs=(path,))


@contextmanager
def _session(
    source: Source, root: Path, spec: Spec, progress: Progress
) -> Iterator[tuple[Session, Requests]]:
    """A hook finds variables by their debug information."""
    debug = ("-g",) if any(hook.variables for hook in spec.hook) else ()
    with open_session(source, root, progress, extra_flags=debug) as session:
        yield session, Requests(session.capture, spec, progress)


def _check_needs(spec: Spec, commands: Sequence[str]) -> None:
    for each in spec.clone:
        if each.select == "learned":
            if not commands:
                raise HotpaveError("a learned selector needs workloads, such as --train '{bin} input.txt'")
            require_scikit_learn()
    if spec.events:
        try:
            compile_c("#include <papi.h>\n")
        except ToolError:
            raise HotpaveError(f"counting {spec.events[0]} needs PAPI: install libpapi-dev") from None


def _check_own_functions(requests: Requests, own: OwnSources) -> None:
    """What a library has, only the linker knows."""
    for name in requests.spec.own_functions if not requests.spec.libraries else ():
        if name not in own.defined and not requests.defines(name):
            is_hook = any(hook.call == name for hook in requests.spec.hook)
            known = [*(() if is_hook else SELECTORS), *sorted(own.defined)]
            error = unknown("hook" if is_hook else "selector", name, known)
            advice = "" if str(error).endswith("?") else "; define it in C in a file of the spec's 'sources'"
            raise HotpaveError(f"{error}{advice}")


def _make(
    session: Session, requests: Requests, own: OwnSources, commands: Sequence[str], outputs: Outputs
) -> Cloned:
    programs = {each.program.name: each for each in requests.carry_out(OwnCode())}
    binaries = dict(session.originals)
    if commands:
        session.progress.step("Running the workloads")
    workloads = [session.runner.learn(command, binaries, timed=False) for command in commands]
    functions = []
    for name, cloned in programs.items():
        binaries[name] = session.path(name, "cloned")
        functions += _build(session, cloned, own, workloads, binaries[name])
    verified = _verify(session, binaries, workloads, requests.spec)
    return Cloned(
        outputs=tuple(outputs.write(session, binaries)),
        functions=tuple(functions),
        hooks=sum(each.hooks for each in programs.values()),
        verified=verified,
        notes=tuple(session.notes),
    )


def _build(
    session: Session, cloned: ClonedProgram, own: OwnSources, workloads: Sequence[Workload], output: Path
) -> list[ClonedFunction]:
    def build(end_learned: Learned, objects: Sequence[bytes], path: Path) -> None:
        cloned.build(end_learned, [*objects, *own.objects], own.libraries, path)

    def follow_tree(block: Block, family: Family) -> None:
        learned.dispatch_by_tree(block, family, cloned.features[family.index], trees[family.index])

    session.progress.step("Cloning and training" if cloned.features else "Cloning")
    trees = train_selectors(session, cloned, workloads, build) if cloned.features else {}
    build(follow_tree, (), output)
    names = cloned.name_clones(output)
    rules = {
        index: describe(tree, [each.name for each in cloned.features[index]]) for index, tree in trees.items()
    }
    return [
        ClonedFunction(
            function=family.name,
            program=cloned.program.name,
            select=family.spec.select,
            clones=tuple(
                MadeClone(symbol=names[each.symbol], options=each.options, needs=each.target.added)
                for each in family.clones
            ),
            rule=rules.get(family.index, ""),
        )
        for family in cloned.families
    ]


def _verify(session: Session, binaries: Binaries, workloads: Sequence[Workload], spec: Spec) -> bool:
    """The user's own code may print, or change what the program does, on purpose."""
    verified = any(workload.compared.verified for workload in workloads)
    for workload in workloads:
        if problem := session.runner.run(workload, binaries, slowdown=10).problem:
            if not spec.own_functions:
                raise HotpaveError(f"with its clones, `{workload.command}` {problem}")
            session.notes.append(f"With your own code in it, `{workload.command}` {problem}.")
            verified = False
    return verified
