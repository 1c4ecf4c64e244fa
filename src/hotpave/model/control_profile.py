"""Mispredictions, paths and trip counts."""

from hotpave.model.record import Record


class ControlProfile(Record):
    pass
