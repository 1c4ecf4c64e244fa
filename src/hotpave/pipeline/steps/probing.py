"""Takes a profile: builds binaries with one kind of probe, and runs the workloads on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hotpave.build.probed import Probed, Watched, Words, build_probed
from hotpave.measure.runner import Workload
from hotpave.model.errors import PassError
from hotpave.model.profile import FunctionProfile
from hotpave.model.program import Objects
from hotpave.pipeline.steps.session import Session
from hotpave.profile.probe import Probe

_SLOWDOWN = 20


@dataclass(frozen=True)
class Probing:
    """One program: the modules to put probes in, what is known of their functions, and its other objects."""

    watched: Sequence[Watched]
    profiles: Mapping[str, FunctionProfile] = field(default_factory=dict)
    objects: Objects = field(default_factory=dict)


@dataclass(frozen=True)
class Taken:
    probing: Probing
    probed: Probed
    words: list[Words] = field(default_factory=list)
    """The counters as they stood after each workload."""

    def profiles(self) -> dict[str, FunctionProfile]:
        """The profiles with all that the probes have added."""
        known = self.probing.profiles
        parts = range(len(self.probed.parts) if self.words else 0)
        return {
            **known,
            **{n: p for part in parts for n, p in self.probed.read(part, self.words[-1], known).items()},
        }


def take_profile(
    session: Session, probe: Probe, programs: Mapping[str, Probing], workloads: Sequence[Workload]
) -> dict[str, Taken]:
    taken = {}
    for name, each in programs.items():
        program, output = session.programs[name], session.path(name, probe.name)
        probed = build_probed(
            program, probe, each.watched, each.profiles, each.objects, output, session.progress
        )
        taken[name] = Taken(each, probed)
    active = {name: each for name, each in taken.items() if each.probed.has_probes}
    binaries = {name: each.probed.binary for name, each in active.items()}
    with session.stopwatch.during("running"):
        for workload in workloads if active else ():
            if problem := session.runner.count(
                workload, {**workload.original, **binaries}, slowdown=_SLOWDOWN
            ):
                raise PassError(f"with probes for {probe.name} in it, `{workload.command}` {problem}")
            for own in active.values():
                own.words.append(np.array(own.probed.counters.words()))
    return taken
