"""Splits a load or a small copy where the stores just before it began and ended.

    v->number = x; v->tag = NUMBER;   =>   v->number = x; v->tag = NUMBER;
    *w = *v;                               w->number = v->number; w->tag = v->tag;

A processor forwards a store to a load only if that one store holds all of the load's bytes. Otherwise the load
waits until the stores have reached the cache, which takes as long as a mispredicted branch.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pydantic import StrictInt

from hotpave.analysis.cfg import ControlFlow
from hotpave.analysis.cpu import is_x86_or_aarch64
from hotpave.analysis.frequency import Frequencies
from hotpave.analysis.secrecy import is_secret, mark_secret
from hotpave.analysis.sites import by_site
from hotpave.analysis.wide_reads import WORD, Access, wide_read
from hotpave.ir import Builder, Call, Function, Instruction, Value
from hotpave.model.forwarding_profile import BlockedReads
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema, Sites
from hotpave.rewrite.lanes import from_scalars

_STALL_CYCLES = 6
"""The cycles that a stall costs. About half of a stall is hidden behind other work."""
_OFTEN_BLOCKED = 0.1
_COMMON_EDGE = 0.2
_MOST_EDGES_IN_A_WORD = 3


class _Schema(Schema):
    sites: Sites = ()
    at: tuple[StrictInt, ...] = ()


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    """Offers a change for each kind of read.

    Reads of one kind and size go together: in an interpreter, they are the copies of its values.
    """
    if not is_x86_or_aarch64(function):
        return
    frequencies = Frequencies(ControlFlow(function))
    groups: dict[tuple[bool, int], Counter[int]] = defaultdict(Counter)
    for each in function.instructions:
        if (site := each.site) and (span := wide_read(each)):
            groups[isinstance(each, Call), span.size][site] += round(frequencies.count(each.block))
    for (is_copy, _), counts in groups.items():
        seen = {site: profile.forwarding[site] for site in counts if site in profile.forwarding}
        blocked = {site: each for site, each in seen.items() if each.blocked > _OFTEN_BLOCKED * each.runs}
        if blocked:
            # Another input will reach the copies that this one did not.
            unseen = [site for site, count in counts.items() if is_copy and not count]
            yield _offer(blocked, unseen, counts)
        elif is_copy:
            doubt = "no copy of this size was seen to wait for a store"
            yield Finding(min(counts), {"sites": tuple(counts)}, doubt=doubt)


def _offer(blocked: dict[int, BlockedReads], unseen: list[int], counts: Counter[int]) -> Finding:
    stalls = {site: counts[site] * each.blocked / each.runs for site, each in blocked.items()}
    total, edges = sum(stalls.values()), defaultdict[int, float](float)
    for site, each in blocked.items():
        for offset, count in each.edges.items():
            edges[offset] += counts[site] * count / each.runs
    cuts = tuple(sorted(offset for offset, count in edges.items() if count > _COMMON_EDGE * total))
    crowded = max(Counter(offset // WORD for offset in cuts).values(), default=0) > _MOST_EDGES_IN_A_WORD
    doubt = "the stores before it have no common edges" if crowded or not cuts else None
    parameters: Parameters = {"sites": (*blocked, *unseen), "at": cuts}
    return Finding(max(stalls, key=stalls.__getitem__), parameters, total * _STALL_CYCLES, doubt=doubt)


def apply(function: Function, changes: Sequence[Change]) -> int:
    if not is_x86_or_aarch64(function):
        return 0
    sites, count = by_site(function), 0
    for given in map(_Schema.of, changes):
        for read in (each for site in given.sites for each in sites.pop(site, [])):
            if span := wide_read(read):
                _split(read, span, given.at)
                count += 1
    return count


def _split(read: Instruction, span: Access, cuts: Sequence[int]) -> None:
    """Splits one read. All is loaded before anything is stored, as `memmove` needs."""
    builder = Builder(read)
    words = {start: _load_word(builder, span.address, start, end, cuts) for start, end in _words(span.size)}
    if not isinstance(read, Call):
        pieces = list(words.values())
        whole = builder.cast("bitcast", from_scalars(builder, pieces) if pieces[1:] else pieces[0], read.type)
        if is_secret(read) and isinstance(whole, Instruction):
            mark_secret(whole)
        read.replace(whole)
        return
    for start, word in words.items():
        builder.store(word, builder.offset(read.arguments[0], start))
    read.erase()


def _words(size: int) -> Iterator[tuple[int, int]]:
    """Where the pieces that fit a register begin and end."""
    start = 0
    while start < size:
        end = start + min(WORD, _power_of_two(size - start))
        yield start, end
        start = end


def _load_word(builder: Builder, address: Value, start: int, end: int, cuts: Sequence[int]) -> Value:
    context = builder.context
    kind = context.integer(8 * (end - start))
    word = kind.zero
    for low, high in pairwise(sorted({start, *(cut for cut in cuts if start < cut < end), end})):
        size = _power_of_two(high - low)
        # Two loads cover any other length. Where they overlap, they hold the same bits.
        for offset in dict.fromkeys((low, high - size)):
            piece = builder.load(context.integer(8 * size), builder.offset(address, offset))
            # LLVM would join the loads again. This also makes any padding an ordinary number.
            piece_bits = builder.resize(
                builder.opaque(builder.resize(builder.freeze(piece), context.i64)), kind
            )
            word = builder.or_(word, builder.binary("shl", piece_bits, 8 * (offset - start)))
    return word


def _power_of_two(limit: int) -> int:
    """The greatest that is within the limit."""
    return 1 << limit.bit_length() - 1


PASS = Pass(
    "split-load",
    "late",
    "splits loads and small copies at the edges of the stores just before them, so that those are forwarded",
    find,
    apply,
    _Schema,
    needs=("forwarding",),
    counts="reads split",
)
