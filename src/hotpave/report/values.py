"""Rows of text for usual values, aliases and blocked reads, the most often seen first."""

from hotpave.model.alias_profile import AliasProfile
from hotpave.model.forwarding_profile import ForwardingProfile
from hotpave.model.value_profile import Histogram, ValueProfile
from hotpave.report.control import Rows, Where

_MOST_VALUES = 3


def value_rows(profile: ValueProfile, where: Where) -> Rows:
    named = [
        *profile.arguments.items(),
        *(
            (f"{where(site)}, {name}", seen)
            for site, own in profile.invariants.items()
            for name, seen in own.items()
        ),
        *((f"{where(site)}, divisor", seen) for site, seen in profile.divisors.items()),
        *((f"{where(site)}, stride", seen) for site, seen in profile.strides.items()),
    ]
    named.sort(key=lambda item: -item[1].total)
    return [(name, str(seen.total), _usual(seen), _width(seen)) for name, seen in named if seen.total]


def _usual(seen: Histogram) -> str:
    return ", ".join(f"{value}: {seen.share(count):.0%}" for value, count in seen.usual[:_MOST_VALUES]) or "-"


def _width(seen: Histogram) -> str:
    return f"{min((bits for bits, count in seen.fits.items() if count == seen.total), default=64)} bits"


def alias_rows(profile: AliasProfile, where: Where) -> Rows:
    rows: Rows = []
    for site, seen in sorted(profile.loads.items(), key=lambda item: -item[1].runs):
        stores = (
            f"{where(store)}: {profile.share(site, [store]):.1%}"
            for store, count in seen.stores.items()
            if count
        )
        rows.append((where(site), str(seen.runs), ", ".join(stores) or "no store"))
    return rows


def forwarding_rows(profile: ForwardingProfile, where: Where) -> Rows:
    return [
        (where(site), str(seen.runs), f"{seen.blocked / seen.runs:.0%}", ", ".join(map(str, seen.edges)))
        for site, seen in sorted(profile.items(), key=lambda item: -item[1].blocked)
    ]
