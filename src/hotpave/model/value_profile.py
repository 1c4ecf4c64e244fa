"""The values that repeat."""

from hotpave.model.record import Record


class ValueProfile(Record):
    pass
