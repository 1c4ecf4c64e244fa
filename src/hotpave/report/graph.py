"""Draws control flow. Colour is heat, a thick blue edge follows a trace, and a dashed block is a clone."""

import html
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

from hotpave.model.errors import HotpaveError
from hotpave.model.graph import Graph, Node
from hotpave.report import words

FORMATS = ("svg", "png", "pdf", "dot")
_TRACE = "#1d4ed8"
_HEAT = ("#ffffff", "#fff4e0", "#ffe0b2", "#ffbd80", "#ff9466")


def draw(graph: Graph, form: str = "svg", title: str = "") -> bytes:
    if form not in FORMATS:
        raise HotpaveError(f"a picture's name has to end in one of .{', .'.join(FORMATS)}")
    import pygraphviz

    hottest = max(node.runs for node in graph.nodes) or 1
    caption = [title, f"({graph.left_out} colder blocks are left out)" if graph.left_out else ""]
    picture = pygraphviz.AGraph(directed=True, strict=False, name="cfg", nodesep=0.25, ranksep=0.3)
    picture.graph_attr.update(label=_label(caption), labelloc="t", fontname="Helvetica", fontsize=11)
    picture.node_attr.update(shape="box", fontname="Helvetica", fontsize=10, margin="0.16,0.04", height=0.3)
    picture.edge_attr.update(fontname="Helvetica", fontsize=9, arrowsize=0.6)
    # Graphviz gives names and labels a syntax of their own, so the user's names appear only as escaped text.
    numbers = {node.name: number for number, node in enumerate(graph.nodes)}
    for node in graph.nodes:
        picture.add_node(
            numbers[node.name],
            label=_label(_lines(node)),
            style="filled,rounded" + ",dashed" * node.is_copy,
            fillcolor=_colour(node.runs / hottest),
            color=_TRACE if node.trace else "#444444",
        )
    for edge in graph.edges:
        picture.add_edge(
            numbers[edge.source],
            numbers[edge.target],
            label=f" {edge.probability:.0%}" if edge.probability < 1 else "",
            color=_TRACE if edge.on_trace else "#777777",
            penwidth=2.6 if edge.on_trace else 0.6 + 1.4 * edge.runs / hottest,
            weight=20 if edge.on_trace else 1,
            constraint=not edge.goes_back,
        )
    # Blocks whose predecessors are all left out would otherwise line up side by side at the top.
    entered = {edge.target for edge in graph.edges if not edge.goes_back}
    for number, node in enumerate(graph.nodes[1:], 1):
        if node.name not in entered:
            picture.add_edge(number - 1, number, style="invis")
    with _without_stderr():
        drawing: bytes = picture.string().encode() if form == "dot" else picture.draw(format=form, prog="dot")
    return drawing


@contextmanager
def _without_stderr() -> Iterator[None]:
    """The font library in Graphviz's wheel is older than the system's, and complains of its settings."""
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)


def _lines(node: Node) -> list[str]:
    facts = [
        f"{words.count(node.runs)} runs",
        f"{node.instructions} ops",
        f"trace {node.trace}" if node.trace else "",
    ]
    return [node.name[-60:], " · ".join(filter(None, facts)), str(node.location or "")]


def _label(lines: list[str]) -> str:
    printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines if line)
    text = "<br/>".join(html.escape(line).replace("\\", "&#92;&#92;") for line in printable)
    return f"<{text}>" if text else ""


def _colour(share: float) -> str:
    """One step for each factor of four."""
    return _HEAT[max(0, len(_HEAT) - 1 + math.ceil(math.log(share, 4)))] if share > 0 else _HEAT[0]
