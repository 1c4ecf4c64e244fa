"""The order of machine blocks and functions."""

from hotpave.model.record import Record


class Layout(Record):
    pass
