"""The HTML report of `optimize`: one file that loads nothing else."""

from typing import get_args

from markupsafe import Markup

from hotpave.model.graph import Graph
from hotpave.model.result import Candidate, HotFunction, Result, Verdict
from hotpave.report.graph import draw
from hotpave.report.html import render
from hotpave.report.layout import layout_section
from hotpave.report.memory import memory_lines
from hotpave.report.tables import deeper_tables

_TIMED = ("kept", "beaten", "bug", "slower", "no gain")


def result_page(result: Result) -> str:
    return render(
        "result.html",
        result=result,
        picture=_picture,
        candidates=_candidates,
        deeper=deeper_tables,
        layout_section=layout_section,
        memory_lines=memory_lines,
    )


def _picture(graph: Graph) -> Markup:
    """Graphviz has escaped all text in it."""
    drawing = draw(graph).decode()
    return Markup(drawing[drawing.index("<svg") :])


def _candidates(function: HotFunction, timed: bool) -> list[Candidate]:
    chosen = [each for each in function.candidates if (each.verdict in _TIMED) == timed]
    return sorted(chosen, key=lambda each: get_args(Verdict).index(each.verdict))
