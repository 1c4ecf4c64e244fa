"""The HTML report of `optimize`: one file that loads nothing else."""

from typing import get_args

from markupsafe import Markup

from hotpave.model.graph import Graph
from hotpave.model.result import TIMED, Candidate, HotFunction, Result, Verdict
from hotpave.report.advice import advice_for
from hotpave.report.graph import draw
from hotpave.report.html import render
from hotpave.report.layout import layout_section
from hotpave.report.memory import memory_lines
from hotpave.report.tables import deeper_tables

_MOST_FUNCTIONS, _MOST_DRAWN, _MOST_CANDIDATES = 12, 3, 30
"""The page is for a person. The JSON and `--dump` have everything."""


def result_page(result: Result) -> str:
    return render(
        "result.html",
        result=result,
        advice=advice_for(result.functions),
        detailed=result.functions[:_MOST_FUNCTIONS],
        most_drawn=_MOST_DRAWN,
        most_candidates=_MOST_CANDIDATES,
        size=_size,
        picture=_picture,
        candidates=_candidates,
        deeper=deeper_tables,
        layout_section=layout_section,
        memory_lines=memory_lines,
    )


def _size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.0f} KiB"


def _picture(graph: Graph) -> Markup:
    """Graphviz has escaped all text in it."""
    drawing = draw(graph).decode()
    return Markup(drawing[drawing.index("<svg") :])


def _candidates(function: HotFunction, timed: bool) -> list[Candidate]:
    chosen = [each for each in function.candidates if (each.verdict in TIMED) == timed]
    return sorted(chosen, key=lambda each: get_args(Verdict).index(each.verdict))
