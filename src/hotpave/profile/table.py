"""The probes that go deeper than edge counts."""

import importlib
import importlib.util

from hotpave.profile.probe import Probe

DEEPER_PROBES: dict[str, Probe] = {
    name: importlib.import_module(f"hotpave.profile.{name}").PROBE
    for name in ("control", "values", "aliases")
    if importlib.util.find_spec(f"hotpave.profile.{name}")
}
