"""Which loads and stores really overlap."""

from hotpave.model.record import Record


class AliasProfile(Record):
    pass
