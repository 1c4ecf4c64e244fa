"""Takes back what LLVM had concluded about a function, once probes, hooks or a selector are added to it."""

from collections.abc import Iterable

from hotpave.ir import Function
from hotpave.ir.attributes import INFERRED


def forget_inferences(functions: Iterable[Function]) -> None:
    """Clears inferred attributes in the functions, in all that call them, and at the calls."""
    pending, seen = list(functions), set()
    while pending:
        if (function := pending.pop()) in seen:
            continue
        seen.add(function)
        function.attributes.remove(*INFERRED)
        for call in function.callers:
            call.attributes.remove(*INFERRED)
            pending.append(call.function)
