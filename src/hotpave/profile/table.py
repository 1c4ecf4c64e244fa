"""The probes that go deeper than edge counts."""

from hotpave.profile import aliases, control, forwarding, values
from hotpave.profile.probe import Probe

DEEPER_PROBES: dict[str, Probe] = {
    probe.name: probe for probe in (control.PROBE, values.PROBE, aliases.PROBE, forwarding.PROBE)
}
