"""Writes what `optimize` has found. If that fails, as on a full disk, the next run writes it without tuning."""

import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hotpave.build.finishing import deliverable
from hotpave.measure.runner import Workload
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.model.program import Binaries, Source
from hotpave.model.recipe import Recipe
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.pipeline.steps import stored, verify
from hotpave.pipeline.steps.outputs import Outputs
from hotpave.pipeline.steps.session import Session
from hotpave.report.page import result_page
from hotpave.toolchain import cache

_CONTINUED = (
    "The last run could not write its result. This is that result, verified again but not tuned again."
)


@dataclass(frozen=True)
class Delivery:
    """The paths in it are filled in when it is written."""

    binaries: Binaries
    recipe: Recipe
    result: Result


def deliver(session: Session, settings: Settings, outputs: Outputs, delivery: Delivery) -> Result:
    recipe_path, report_path = outputs.beside(".recipe.json"), outputs.beside(".report.html")
    folder = os.path.relpath(session.root.resolve(), recipe_path.parent.resolve())
    recipe = delivery.recipe.model_copy(update={"folder": folder, "source": session.source})
    places = tuple(outputs.places(session, delivery.binaries))
    result = delivery.result.model_copy(
        update={"outputs": places, "recipe": recipe_path, "report": report_path}
    )
    beside = {recipe_path: stored.as_text(recipe), report_path: result_page(result)}
    try:
        outputs.write(session, delivery.binaries, beside)
    except OSError as error:
        if not _keep(session, settings, delivery):
            raise
        raise HotpaveError(
            f"{error.filename}: {error.strerror}. The result is kept in the cache: make room or give another -o, "
            "and the same command writes it without tuning again."
        ) from None
    cache.forget(_key(session, settings))
    return result.model_copy(update={"seconds": session.stopwatch.read()})


def _keep(session: Session, settings: Settings, delivery: Delivery) -> bool:
    contents = {
        name: [file.read_bytes() for file in _files(session, name, path)]
        for name, path in delivery.binaries.items()
    }
    # The commands may hold secrets.
    recipe = delivery.recipe.model_copy(update={"source": Source()})
    return cache.store_first(_key(session, settings), pickle.dumps((contents, recipe, delivery.result)))


def undelivered(session: Session, settings: Settings, workloads: Sequence[Workload]) -> Delivery | None:
    """What a run with the same program and options could not write, if it passes the workloads as they are now."""
    if not (kept := cache.load(_key(session, settings))):
        return None
    contents, recipe, result = pickle.loads(kept)
    delivery = Delivery({name: session.path(name, "undelivered") for name in contents}, recipe, result)
    for name, path in delivery.binaries.items():
        for file, content in zip(_files(session, name, path), contents[name], strict=True):
            write_atomically(file, content, executable=True)
    if verify.fault_of(session, delivery.binaries, verify.levels_in(recipe.programs), workloads):
        return None
    compared = tuple(each.compared for each in workloads)
    now = {"compared": compared, "verified": any(each.verified for each in compared)}
    return replace(delivery, result=result.model_copy(update=now | {"notes": (*result.notes, _CONTINUED)}))


def _files(session: Session, name: str, binary: Path) -> list[Path]:
    return list(dict.fromkeys([binary, deliverable(session.programs[name], binary)]))


def _key(session: Session, settings: Settings) -> str:
    options = repr(settings.model_dump(exclude={"output", "install"}))
    originals = (path.read_bytes() for path in session.originals.values())
    return cache.digest("undelivered", cache.own_source(), options, *originals)
