"""Trains the learned selectors of one program on the workloads."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from hotpave.cloning import learned
from hotpave.cloning.cloned_program import ClonedProgram, Learned
from hotpave.cloning.family import Family
from hotpave.cloning.tree import Samples, Tree, learn
from hotpave.ir import Block
from hotpave.measure.runner import Workload
from hotpave.model.errors import HotpaveError
from hotpave.pipeline.steps.session import Session
from hotpave.profile.counter_file import CounterFile

_ENOUGH_SAMPLES = 400
"""For each clone and workload. One that makes few calls is run again,"""
_MOST_RUNS, _MOST_SECONDS = 60, 10
"""up to these limits."""


def train(
    session: Session,
    cloned: ClonedProgram,
    workloads: Sequence[Workload],
    build: Callable[[Learned, Sequence[bytes], Path], None],
) -> dict[int, Tree]:
    """A tree for each family's index. `build` links the program with further objects."""
    features, name = cloned.features, cloned.program.name
    ends = list(accumulate(map(learned.sheet_words, features.values())))
    sheets = dict(zip(features, [0, *ends], strict=False))
    binary = session.path(name, "training")
    counters = CounterFile(binary.with_suffix(".samples"), ends[-1])

    def take_samples(block: Block, family: Family) -> None:
        learned.dispatch_for_training(block, family, features[family.index], sheets[family.index])

    build(take_samples, [counters.runtime()], binary)
    enough = {sheets[index]: _ENOUGH_SAMPLES * len(cloned.families[index].clones) for index in features}
    samples: dict[int, list[Samples]] = {index: [] for index in features}
    for workload in workloads:
        counters.clear()
        for _ in range(min(_MOST_RUNS, 1 + int(_MOST_SECONDS / workload.wall_seconds))):
            if problem := session.runner.count(workload, {**workload.original, name: binary}, slowdown=10):
                raise HotpaveError(f"with its clones, `{workload.command}` {problem}")
            if not any(0 < counters.words()[sheet] < count for sheet, count in enough.items()):
                break
        for index, sheet in sheets.items():
            samples[index].append(learned.read_samples(counters.words()[sheet:], features[index]))
    return {
        index: _tree(session, cloned.families[index], features[index], samples[index]) for index in features
    }


def _tree(
    session: Session, family: Family, features: Sequence[learned.Feature], parts: list[Samples]
) -> Tree:
    samples = Samples(
        np.concatenate([part.clones for part in parts]),
        np.concatenate([part.ticks for part in parts]),
        np.concatenate([part.calls for part in parts]),
        np.concatenate([part.features for part in parts]),
    )
    if not len(samples.ticks):
        raise HotpaveError(f"no workload calls {family.name}, so its selector has nothing to learn from")
    for feature, values in zip(features, samples.features.T, strict=True):
        if feature.name in family.spec.counters and not values.any():
            session.notes.append(
                f"{feature.name} counted nothing here, so {family.name} is selected without it."
            )
    for clone in family.clones[: len(family.spec.clones)]:
        if clone.number not in samples.clones:
            session.notes.append(
                f"Clone {clone.number} of {family.name} did not run here, so it is never selected."
            )
    return learn(samples)
