"""Vectorizes the reductions that LLVM leaves scalar or slow: those with several exits, and those that read backwards.

while (p >= first && q <= last)          n = min(p - first, last - q)
    sum += *p-- * *q++;            =>    sum += dot(reversed(p, n), q, n); then the last iteration
"""

from collections.abc import Iterator
from typing import Literal

from hotpave.ir import Function
from hotpave.model.profile import FunctionProfile
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.lockstep.reducing import (
    ReductionSchema,
    multiplies_narrow_values,
    reduction_findings,
    reduction_loops,
    vectorize_reductions,
)
from hotpave.passes.lockstep.reductions import ReductionLoop


class _Schema(ReductionSchema):
    scope: Literal["reduction"] = "reduction"


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    candidates = [found for _, found in reduction_loops(function) if isinstance(found, ReductionLoop)]
    for found in candidates:
        if found.is_irregular:
            covered = found.is_checked or multiplies_narrow_values(found)
            yield from reduction_findings(found.loop, "narrow does the same here" if covered else None)


PASS = Pass(
    "vector-reduce",
    "early",
    "vectorizes sums, minima and the like whose loops have several exits or read backwards",
    find,
    vectorize_reductions,
    _Schema,
    counts="loops vectorized",
)
