"""Choices: instructions that pick one of two results without a branch."""

import rustworkx

from hotpave.analysis.linear import Linear, linear
from hotpave.analysis.loops import Loop
from hotpave.ir import Instruction, Value

EXTREMA = {"smin": "sle", "smax": "sge", "umin": "ule", "umax": "uge"}
"""The minima and maxima, each with the comparison that holds if its first operand is chosen."""
SATURATIONS = ("sadd.sat", "ssub.sat", "uadd.sat", "usub.sat")


def choice_kind(value: Value) -> str | None:
    """The kind of a choice: `select`, or an intrinsic's name. Choices of vectors or truth values do not count."""
    kind = value.operation
    if kind != "select" and kind not in EXTREMA and kind not in SATURATIONS:
        return None
    assert isinstance(value, Instruction)
    result = value.type
    return kind if result.kind in ("integer", "pointer", "float") and 1 < result.bits <= 64 else None


def on_recurrences(loop: Loop) -> set[Instruction]:
    """The instructions that depend on themselves in an earlier iteration, also through a fixed place in memory."""
    instructions = loop.instructions
    numbers: dict[Value, int] = {each: number for number, each in enumerate(instructions)}
    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    graph.add_nodes_from([None] * len(instructions))
    edges = [
        (numbers[used], numbers[each]) for each in instructions for used in each.operands if used in numbers
    ]
    places: dict[Linear, int] = {}
    for access in (each for each in instructions if each.is_plain_access):
        address = linear(access.address)
        if not any(term.value in loop for term in address.terms):
            if address not in places:
                places[address] = graph.add_node(None)
            place = places[address]
            edges.append((numbers[access], place) if access.opcode == "store" else (place, numbers[access]))
    graph.add_edges_from_no_data(edges)
    cycles = (part for part in rustworkx.strongly_connected_components(graph) if len(part) > 1)
    return {instructions[number] for part in cycles for number in part if number < len(instructions)}
