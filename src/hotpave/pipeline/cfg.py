"""`hotpave cfg`: a picture of one function."""

from pathlib import Path

from hotpave.analysis.heat import function_heat
from hotpave.analysis.picture import graph_of
from hotpave.analysis.traces import DEFAULT_THRESHOLD
from hotpave.model.errors import HotpaveError
from hotpave.model.files import write_atomically
from hotpave.pipeline.steps.inputs import find_function, load_counts, read_module
from hotpave.pipeline.steps.stored import load_profile
from hotpave.report.graph import draw

MOST_BLOCKS = 300


def draw_function(
    path: Path,
    output: Path,
    *,
    function: str | None,
    profile: Path | None,
    threshold: float | None,
    cflags: str,
) -> None:
    """Draws the named function, or else the hottest."""
    module = read_module(path, cflags)
    load_counts(module, load_profile(profile) if profile else None)
    if not module.definitions:
        raise HotpaveError(f"{path} defines no function")
    if function:
        chosen = find_function(module, function)
    else:
        chosen = max(module.definitions, key=lambda each: (function_heat(each), len(each.blocks)))
    graph = graph_of(chosen, MOST_BLOCKS, DEFAULT_THRESHOLD if threshold is None else threshold)
    write_atomically(output, draw(graph, output.suffix[1:].lower(), chosen.name))
