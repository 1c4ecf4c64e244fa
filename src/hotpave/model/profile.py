"""What the probes saw."""

from hotpave.model.alias_profile import AliasProfile
from hotpave.model.control_profile import ControlProfile
from hotpave.model.forwarding_profile import ForwardingProfile
from hotpave.model.record import Record
from hotpave.model.value_profile import ValueProfile

FORMAT = 1

EdgeCounts = dict[str, dict[str, int]]
"""By the names of the source and target blocks. Edges that were never taken are left out."""


class FunctionProfile(Record):
    fingerprint: str = ""
    calls: int = 0
    blocks: dict[str, int] = {}
    edges: EdgeCounts = {}
    control: ControlProfile = ControlProfile()
    values: ValueProfile = ValueProfile()
    aliases: AliasProfile = AliasProfile()
    forwarding: ForwardingProfile = {}


class Profile(Record):
    format: int = FORMAT
    functions: dict[str, FunctionProfile] = {}
