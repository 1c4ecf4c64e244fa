"""Orders functions by call-chain clustering (Ottoni and Maher): each goes after its most frequent caller."""

from collections import Counter
from collections.abc import Sequence

from hotpave.layout.paths import PathProfile

_LARGEST_CLUSTER = 16 * 1024
_MOST_DILUTION = 8
"""A cluster does not join one that is this many times less dense."""


def order_functions(profiles: Sequence[PathProfile]) -> list[str]:
    by_symbol = {profile.function.symbol: profile for profile in profiles}
    size = {s: 1 + sum(p.sizes[block] for block in p.counts) for s, p in by_symbol.items()}
    work = {s: sum(p.sizes[block] * n for block, n in p.counts.items()) for s, p in by_symbol.items()}
    callers = _callers(by_symbol)
    clusters = {symbol: [symbol] for symbol in by_symbol}
    home = {symbol: symbol for symbol in by_symbol}

    def density(cluster: str) -> float:
        return work[cluster] / size[cluster]

    for symbol in sorted(by_symbol, key=density, reverse=True):
        for caller, _ in callers[symbol].most_common(1):
            first, second = home[caller], home[symbol]
            fits = size[first] + size[second] <= _LARGEST_CLUSTER
            if first != second and fits and density(first) * _MOST_DILUTION >= density(second):
                home |= dict.fromkeys(clusters[second], first)
                clusters[first] += clusters.pop(second)
                size[first] += size[second]
                work[first] += work[second]
    return [symbol for cluster in sorted(clusters, key=density, reverse=True) for symbol in clusters[cluster]]


def _callers(profiles: dict[str, PathProfile]) -> dict[str, Counter[str]]:
    callers = {symbol: Counter[str]() for symbol in profiles}
    for symbol, profile in profiles.items():
        for number, count in profile.counts.items():
            block = profile.function.blocks[number]
            for callee in profile.function.target.call.findall("\n".join([block.code, *block.branches])):
                if (callee := callee.removesuffix("$local")) in callers and callee != symbol:
                    callers[callee][symbol] += count
    return callers
