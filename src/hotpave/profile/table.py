"""The probes that go deeper than edge counts."""

import importlib
from contextlib import suppress

from hotpave.profile.probe import Probe

DEEPER_PROBES: dict[str, Probe] = {}
for name in ("control", "values", "aliases"):
    with suppress(ImportError):
        DEEPER_PROBES[name] = importlib.import_module(f"hotpave.profile.{name}").PROBE
