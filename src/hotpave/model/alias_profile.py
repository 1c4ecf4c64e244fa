"""Which loads and stores really overlap."""

from collections.abc import Iterable

from hotpave.model.record import Record


class LoadAliases(Record):
    runs: int
    """How many of the load's runs were sampled."""
    stores: dict[int, int] = {}
    """By a store's site, how many of those read bytes that it had written since the load's previous run."""


class AliasProfile(Record):
    loads: dict[int, LoadAliases] = {}
    """By site, the hot loads that a store in the same loop may overwrite."""

    def share(self, load: int | None, stores: Iterable[int | None]) -> float:
        """The share of the load's runs that one of the stores had an effect on; 0 if it was not watched."""
        if not (seen := self.loads.get(load or 0)):
            return 0.0
        return sum(seen.stores.get(store or 0, 0) for store in set(stores)) / max(seen.runs, 1)
