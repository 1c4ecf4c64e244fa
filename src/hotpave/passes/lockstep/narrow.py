"""Lets wide or saturating arithmetic run narrow and unchecked, where its values are small.

Three kinds of place:
- a loop that sums products of bytes or shorts, or whose sum rarely saturates (passes.lockstep.reductions);
- such a sum in straight-line code (passes.lockstep.dot_products);
- a loop whose factor is usually far smaller than its type.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.invariants import Invariants, Scope, Use, name_of, roots_of
from hotpave.analysis.loops import Loop, Loops
from hotpave.analysis.ranges import value_range
from hotpave.ir import Block, Function, Instruction
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.model.value_profile import Histogram
from hotpave.passes.definition import Finding, Pass
from hotpave.passes.lockstep.dot_products import DotProduct, dot_products, loads_of
from hotpave.passes.lockstep.packing import can_guard, pack
from hotpave.passes.lockstep.products import as_product
from hotpave.passes.lockstep.reducing import (
    ReductionSchema,
    multiplies_narrow_values,
    reduction_findings,
    reduction_loops,
    vectorize_reductions,
)
from hotpave.passes.lockstep.reductions import ReductionLoop
from hotpave.passes.places import named_instructions
from hotpave.passes.specialize.scopes import (
    ScopeSchema,
    named_scopes,
    scope_obstacle,
    scope_parameters,
    scope_region,
)
from hotpave.passes.specialize.substitution import add_version, guard_builder
from hotpave.rewrite.edges import ensure_preheader
from hotpave.rewrite.preheaders import can_have_preheader

_LEAST_FITTING = 0.9
_WIDTHS = (16, 32)


class _Schema(ReductionSchema, ScopeSchema):
    scope: Literal["reduction", "sum", "loop"] = "reduction"
    guard: bool = False
    bits: tuple[Literal[16, 32], ...] = ()


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    frequencies = loops.frequencies
    for block in loops.cfg.blocks:
        for dot in _dot_products(block, loops):
            yield from _dot_findings(dot, loops.around(block), frequencies)
    for scope in Invariants(loops).scopes() if profile.values.invariants else ():
        if scope.loop and scope.loop.site and not scope_obstacle(function, scope):
            seen = profile.values.invariants.get(scope.loop.site, {})
            yield from _range_findings(scope, scope.loop.site, seen, frequencies)
    yield from _reduction_findings(function)


def _reduction_findings(function: Function) -> Iterator[Finding]:
    candidates = reduction_loops(function)
    for loop, found in candidates:
        if isinstance(found, ReductionLoop):
            if found.is_checked or multiplies_narrow_values(found):
                yield from reduction_findings(loop)
        elif _looks_like_dot_product(loop):
            yield Finding(loop.site or 0, obstacle=f"its sum of products cannot run in vectors: {found}")


def _looks_like_dot_product(loop: Loop) -> bool:
    sums = [phi.value_from(loop.latches[0]) for phi in loop.header.phis]
    terms = [term for each in sums if each.opcode == "add" for term in each.operands if term.type.is_integer]
    return any((product := as_product(term)) and product.right.integer is None for term in terms)


def _dot_products(block: Block, loops: Loops) -> list[DotProduct]:
    loop = loops.around(block)
    if loop and not can_have_preheader(loop):
        return []
    return [dot for dot in dot_products(block, loop, vector_bytes(block.function) // 2) if dot.site]


def _dot_findings(dot: DotProduct, loop: Loop | None, frequencies: Frequencies) -> Iterator[Finding]:
    saving = frequencies.count(dot.root.block) * len(dot.products) / 2
    doubt = None if saving else "it never ran"
    if loop and can_guard(dot, loop):
        yield Finding(dot.site or 0, {"scope": "sum", "guard": True}, saving, doubt=doubt)
        saving *= 0.8
    yield Finding(dot.site or 0, {"scope": "sum"}, saving, doubt=doubt)


def _range_findings(
    scope: Scope, site: int, seen: Mapping[str, Histogram], frequencies: Frequencies
) -> Iterator[Finding]:
    widths: dict[str, int] = {}
    saving = 0.0
    for use in scope.uses:
        if use.role == "factor" and (narrower := _narrower_roots(use, seen)):
            widths |= narrower
            saving += frequencies.count(use.instruction.block) / 4
    if widths:
        yield Finding(site, scope_parameters(scope, tuple(widths)) | {"bits": tuple(widths.values())}, saving)


def _narrower_roots(use: Use, seen: Mapping[str, Histogram]) -> dict[str, int]:
    """The roots to narrow, with their widths. A cheaper multiplication needs both factors to fit half its width."""
    half = use.instruction.type.bits // 2
    narrow = [each for each in use.instruction.operands if half in _WIDTHS and value_range(each).fits(half)]
    # A counter's multiple becomes an addition anyway.
    if not any(root.opcode == "load" for root in roots_of(*narrow) or ()):
        return {}
    widths = {}
    for root in use.roots:
        histogram = seen.get(name_of(root), Histogram())
        fitting = (bits for bits in _WIDTHS if histogram.share(histogram.fits.get(bits, 0)) >= _LEAST_FITTING)
        if (bits := next(fitting, 64)) <= half and not value_range(root).fits(bits):
            widths[name_of(root)] = bits
    return widths


def apply(function: Function, changes: Sequence[Change]) -> int:
    sums = [change for change in changes if _Schema.of(change).scope == "sum"]
    return (
        _guard_ranges(function, changes)
        + _pack_sums(function, sums)
        + vectorize_reductions(function, changes)
    )


def _guard_ranges(function: Function, changes: Sequence[Change]) -> int:
    count = 0
    for scope, roots, change in named_scopes(function, changes):
        widths = _Schema.of(change).bits
        if len(widths) != len(roots) or not all(b < r.type.bits for b, r in zip(widths, roots, strict=True)):
            continue
        region = scope_region(function, scope)
        builder, known = guard_builder(region), {}
        for root, bits in zip(roots, widths, strict=True):
            # In plain sight, LLVM would fold the two casts away and forget the range.
            narrow = builder.opaque(builder.resize(root, function.context.integer(bits)))
            known[root] = builder.resize(narrow, root.type, signed=True)
        add_version(region, known, _LEAST_FITTING)
        count += 1
    return count


def _pack_sums(function: Function, changes: Sequence[Change]) -> int:
    """Packs the named sums. The guarded ones come last, since a guard copies the loop with its other sums."""
    count = 0
    places = sorted(named_instructions(function, changes), key=lambda place: _Schema.of(place[1]).guard)
    for load, change in places:
        count += _pack_sum(load, guarded=_Schema.of(change).guard)
    return count


def _pack_sum(load: Instruction, *, guarded: bool) -> bool:
    loops = Loops(load.function)
    for dot in _dot_products(load.block, loops):
        if any(load in loads_of(chunk.left) for chunk in dot.chunks):
            loop = loops.around(load.block)
            loop = ensure_preheader(loop) if loop else None
            pack(dot, loop, guarded=guarded and loop is not None and can_guard(dot, loop))
            return True
    return False


PASS = Pass(
    "narrow",
    "early",
    "runs dot products and rarely saturating sums narrow and unchecked, with multiply-add instructions",
    find,
    apply,
    _Schema,
    needs=("values",),
    counts="sums and loops narrowed",
)
