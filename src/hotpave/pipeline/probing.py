"""Takes a profile: builds binaries with one kind of probe, and runs the workloads on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hotpave.build.probed import build_probed
from hotpave.ir import Function
from hotpave.measure.runner import Workload
from hotpave.model.errors import PassError
from hotpave.model.profile import FunctionProfile
from hotpave.pipeline.session import Session
from hotpave.profile.probe import Probe

_SLOWDOWN = 20

Profiles = dict[str, dict[str, FunctionProfile]]
"""By program and function."""


@dataclass(frozen=True)
class Watched:
    """One program: the functions to put probes in, and objects for all that their modules lack."""

    functions: Mapping[str, Function]
    objects: Sequence[bytes] = ()


def take_profile(
    session: Session,
    probe: Probe,
    watched: Mapping[str, Watched],
    profiles: Profiles,
    workloads: Sequence[Workload],
) -> list[Profiles]:
    """The profiles with what the probes add, as they stand after each workload."""
    probed = {
        name: build_probed(
            session.programs[name],
            probe,
            each.functions,
            profiles[name],
            each.objects,
            session.path(name, probe.name),
        )
        for name, each in watched.items()
    }
    if not any(each.readers for each in probed.values()):
        return [profiles]
    so_far = []
    with session.stopwatch.during("running"):
        for workload in workloads:
            binaries = {
                **workload.original,
                **{name: each.binary for name, each in probed.items() if each.readers},
            }
            if problem := session.runner.count(workload, binaries, slowdown=_SLOWDOWN):
                raise PassError(f"with probes for {probe.name} in it, `{workload.command}` {problem}")
            so_far.append({name: each.read(profiles[name]) for name, each in probed.items()})
    return so_far
