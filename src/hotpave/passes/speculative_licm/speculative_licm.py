"""Speculative loop-invariant code motion: compute what is invariant along the frequent path only once.

    for (...) {                       for (valid = false; ...) {
        if (rare) *p += 1;      =>        if (rare) *p += 1, valid = false;
        use(f(*p));                       if (!valid) cached = f(*p), valid = true;
    }                                     use(cached);
                                      }

The chain stays in its place, so nothing traps, throws or sets errno that would not have. The frequent
path then gets a loop of its own, without the test.
"""

from collections.abc import Iterator, Sequence

from hotpave.analysis.loops import Loop, Loops, hottest
from hotpave.ir import Builder, Call, Function
from hotpave.model.profile import FunctionProfile
from hotpave.model.recipe import Change, Parameters
from hotpave.passes.definition import Finding, Pass, Schema, Sites
from hotpave.passes.places import named_loops
from hotpave.passes.speculative_licm.caching import Cache, cache_chain
from hotpave.passes.speculative_licm.steadiness import Steadiness
from hotpave.passes.speculative_licm.steady_chains import Chain, ChainFinder
from hotpave.rewrite.bailouts import split_off_while
from hotpave.rewrite.cloning import cloning_obstacle
from hotpave.rewrite.edges import can_redirect, ensure_preheader
from hotpave.rewrite.guard import Guard
from hotpave.rewrite.preheaders import can_have_preheader

# The chain must not look so cold that LLVM optimizes it for size or moves it far away.
_LEAST_MISS_RATE = 0.02
_OFTEN = 0.2
# The analysis compares every load with every store, and a chain would save little of a longer loop.
_LARGEST_LOOP = 2000
_LARGEST_COPY = 300


class _Schema(Schema):
    varying: Sites = ()


def find(function: Function, profile: FunctionProfile) -> Iterator[Finding]:
    loops = Loops(function)
    for loop in hottest(loops):
        if not (site := loop.site) or len(loop.instructions) > _LARGEST_LOOP:
            continue
        steadiness = Steadiness(loop)
        varying = _seen_to_vary(steadiness, profile)
        if varying:
            steadiness = Steadiness(loop, varying)
        if not (chains := ChainFinder(steadiness).chains()):
            continue
        if obstacle := _obstacle(loop):
            yield Finding(site, obstacle=obstacle)
            continue
        if all(chain.is_secret for chain in chains):
            yield Finding(
                site, obstacle="it would branch on data in code that may be constant-time on purpose"
            )
            continue
        saving = sum(_saving(chain, loop) for chain in chains if not chain.is_secret)
        parameters: Parameters = {"varying": varying} if varying else {}
        doubt = None if saving > 0 else "it would be recomputed too often"
        yield Finding(site, parameters, max(saving, 0.0), doubt=doubt)


def _seen_to_vary(steadiness: Steadiness, profile: FunctionProfile) -> tuple[int, ...]:
    loads = [each for each in steadiness.loop.instructions if each.opcode == "load" and each in steadiness]
    stores = [writer.site for writer in steadiness.writers]
    return tuple(
        load.site for load in loads if load.site and profile.aliases.share(load.site, stores) > _OFTEN
    )


def _obstacle(loop: Loop) -> str | None:
    if not can_have_preheader(loop):
        return "the loop is entered by a computed goto or an exception"
    # A longjmp restores the registers but not the stack, so a flag could come back without its value.
    if any(isinstance(each, Call) and each.promises("returns_twice") for each in loop.instructions):
        return "it calls setjmp"
    return None


def _misses(chain: Chain, loop: Loop) -> float:
    spoiled = dict.fromkeys(spoiler.block for spoiler in chain.spoilers)
    return loop.visits + sum(map(loop.count, spoiled))


def _saving(chain: Chain, loop: Loop) -> float:
    # A miss is likely to be mispredicted too, which is taken to cost as much as the chain.
    return chain.gain * (chain.runs - 2 * _misses(chain, loop))


def apply(function: Function, changes: Sequence[Change]) -> int:
    cached = 0
    for loop, change in named_loops(function, changes):
        if not _obstacle(loop):
            cached += _cache_chains(ensure_preheader(loop), _Schema.of(change).varying)
    return cached


def _cache_chains(loop: Loop, varying: Sequence[int]) -> int:
    finder = ChainFinder(Steadiness(loop, varying))
    chains = [chain for chain in finder.chains() if not chain.is_secret]
    rates = [_misses(c, loop) / max(c.runs, 1) for c in chains]

    (preheader,) = loop.entries
    guard = Guard(Builder(preheader.terminator))
    reaches = dict.fromkeys(reached for chain in chains for reached in chain.suspects)
    last = guard.last_iteration(finder.exit) if reaches and finder.exit else None
    spans = {reached: guard.span(reached.address, reached.size, last) for reached in reaches}
    caches = [
        cache_chain(chain, preheader, spans, guard.condition, min(max(rate, _LEAST_MISS_RATE), 0.5))
        for chain, rate in zip(chains, rates, strict=True)
    ]
    for header in dict.fromkeys(cache.header for cache in caches):
        _drop_validity_tests(
            Loops(loop.function).headed_by(header), [c for c in caches if c.header is header]
        )
    return len(chains)


def _drop_validity_tests(loop: Loop, caches: list[Cache]) -> None:
    """Gives the frequent path a loop of its own, in which the cached values are truly invariant."""
    if len(loop.instructions) > _LARGEST_COPY or cloning_obstacle(loop.blocks):
        return
    if all(can_redirect(latch, loop.header) for latch in loop.latches):
        rare = [block for cache in caches for block in cache.rare_blocks]
        split_off_while(loop, [cache.valid for cache in caches], rare, ".steady")


PASS = Pass(
    "speculative-licm",
    "early",
    "reuses what is invariant along a loop's frequent path, and recomputes it after the rare ones",
    find,
    apply,
    _Schema,
    needs=("aliases",),
    counts="chains cached",
)
