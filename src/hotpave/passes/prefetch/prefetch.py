"""Prefetch what a loop will reach through a pointer or an index that it has not loaded yet.

    for (n = head; n; n = visit(n) ? n->left : n->right)      on reaching n: prefetch *n->left and *n->right
    for (i = 0; i < count; i++) use(table[index[i]]);         in iteration i: prefetch table[index[i + 16]]

A prefetch cannot fault. The links and indices are read early only from a page that the loop has just used.
"""

from collections.abc import Iterator, Sequence

from pydantic import Field, StrictInt

from hotpave.analysis.linear import linear
from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Builder, Function, Value
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change
from hotpave.passes.definition import Finding, Pass, Schema
from hotpave.passes.places import named_loops
from hotpave.passes.prefetch.lookahead import Indirection, PointerChain, indirections, pointer_chains
from hotpave.rewrite.speculative_loads import readable_beside, speculation_obstacle, speculative_load

_DISTANCES = (16, 4)
_READ, _KEEP_IN_ALL_LEVELS, _DATA = 0, 3, 1
# No profile says which loads miss the cache, so this is a miss's cost times a guess at its chance.
_CYCLES_SAVED = 1.0


class _Schema(Schema):
    distance: StrictInt = Field(_DISTANCES[0], ge=1, le=64)


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in hottest(loops):
        if not (site := loop.site):
            continue
        chains = list(pointer_chains(loop))
        targets = [] if chains else indirections(loop)
        if (chains or targets) and (obstacle := speculation_obstacle(function)):
            yield Finding(site, obstacle=obstacle)
        elif chains:
            saving = loop.iterations * _CYCLES_SAVED * sum(len(each.links) for each in chains)
            is_bare = all(len(each.links) == 1 for each in chains) and _is_predictable(loop)
            doubt = "the processor already runs ahead to the only link" if is_bare else None
            yield Finding(site, saving=saving, doubt=doubt)
        elif targets:
            saving = sum(loop.count(each.target.block) for each in targets) * _CYCLES_SAVED
            trips = _run_length(loop)
            for distance in sorted(_DISTANCES, key=lambda distance: 2 * distance > trips):
                doubt = "the loop ends too soon" if 2 * distance > trips else None
                yield Finding(site, {"distance": distance}, saving, doubt=doubt)


def _run_length(loop: Loop) -> float:
    """The iterations in a row, where an inner loop may go on from the place at which it last stopped."""
    outer = loop.parent
    starts = [value for phi in loop.header.phis for value, source in phi.incoming if source not in loop]
    cursors = [start for start in starts if start.type.is_pointer or start.type.is_integer]
    origins = [term.value for start in cursors if start.type.bits <= 64 for term in linear(start).terms]
    if outer and any(each in outer.header.phis for each in origins) and outer.visits:
        return loop.iterations / outer.visits
    return loop.trips


def _is_predictable(loop: Loop) -> bool:
    return len(loop.blocks) <= 2 and not any(each.opcode in ("call", "invoke") for each in loop.instructions)


def apply(function: Function, changes: Sequence[Change]) -> int:
    if speculation_obstacle(function):
        return 0
    count = 0
    for loop, change in named_loops(function, changes):
        chains, targets = list(pointer_chains(loop)), indirections(loop)
        for chain in chains:
            _prefetch_links(chain)
        for target in targets:
            _prefetch_ahead(target, _Schema.of(change).distance)
        count += sum(len(chain.links) for chain in chains) + len(targets)
    return count


def _prefetch_links(chain: PointerChain) -> None:
    builder, used = Builder(chain.first_use.next), chain.first_use.address
    kind, first = chain.node.type, chain.links[0]
    links, _ = readable_beside(
        builder, builder.offset(chain.node, first), chain.links[-1] - first + kind.size, used
    )
    for offset in chain.links:
        link = speculative_load(builder, kind, builder.offset(links, offset - first))
        _prefetch(builder, builder.offset(link, linear(used).constant))


def _prefetch_ahead(indirection: Indirection, distance: int) -> None:
    later: dict[Value, Value] = {}
    place = indirection.place
    for index, stride in indirection.strides.items():
        builder = Builder(index.next)
        ahead = builder.offset(index.address, stride * distance)
        safe, _ = readable_beside(builder, ahead, index.type.size, index.address)
        later[index] = speculative_load(builder, index.type, safe)
    later |= {phi: later[load] for phi, load in indirection.carried.items()}
    builder = Builder(place)
    for instruction in indirection.computation:
        copy = later[instruction] = builder.speculate(instruction, later)
        copy.site = None
    _prefetch(builder, later[indirection.target.address])


def _prefetch(builder: Builder, address: Value) -> None:
    builder.intrinsic("prefetch", [address.type], address, _READ, _KEEP_IN_ALL_LEVELS, _DATA)


PASS = Pass(
    "prefetch",
    "late",
    "prefetches along pointer chains, and through arrays of indices or pointers",
    find,
    apply,
    _Schema,
    cleanup="instcombine<no-verify-fixpoint>,early-cse",
    counts="prefetches added",
)
