"""What is forced on a program: everything, or a random part of what the tuner could choose."""

from hotpave.build.options import OPTIONS
from hotpave.build.pieces import CPU_CLONE
from hotpave.build.variants import before_late_passes
from hotpave.model.recipe import Change, Variant
from hotpave.passes import driver
from hotpave.passes.table import PASSES
from hotpave.tune.force import force
from hotpave.versions.levels import level_obstacle, levels_of_this_machine

_COMMON = {"migrate", "specialize", "predicate", "fuse-exits", "peel", "unroll", "expand", "tree-height"}
"""These find something in most programs, so the others are usually asked first."""


def everything(hot, random, names):
    """What `--force` does, at times with one more CPU level."""
    wider = levels_of_this_machine()[1:]
    levels = [random.choice(wider)] if wider and CPU_CLONE in names and random.random() < 0.15 else []
    return force(hot, [name for name in names if name in PASSES], levels).variants


def some(hot, random, names, first):
    """A few of the passes that find something, since one hides loops from the next, with any of their parameters.

    `first` is the pass that the program was written for, if any.
    """
    early = _changes(hot, random, names, first, "early", hot.unit.open)
    late = _changes(
        hot, random, names, first, "late", before_late_passes(hot.unit, Variant(changes=early)).open
    )
    options = (random.choice(list(OPTIONS)),) if random.random() < 0.15 else ()
    level = (
        random.choice(levels_of_this_machine())
        if random.random() < 0.5 and CPU_CLONE in names
        else "baseline"
    )
    if names == [CPU_CLONE]:
        level = random.choice(levels_of_this_machine()[-2:])
    if level == "baseline" or level_obstacle(hot.unit.open(), level):
        return (Variant(changes=early + late, options=options),)
    return Variant(), Variant(level=level, changes=early + late, options=options)


def _changes(hot, random, names, first, stage, fresh):
    passes = [PASSES[name] for name in names if name in PASSES and PASSES[name].stage == stage]
    wanted, changes = random.choice([1, 2, 2, 3]), []
    random.shuffle(passes)
    if random.random() < 0.7:
        passes.sort(key=lambda pass_: pass_.name in _COMMON)
    for pass_ in sorted(passes, key=lambda pass_: pass_.name != first):
        findings = driver.find(pass_, fresh(), hot.profile)
        found: list[Change] = driver.wherever_legal(pass_, random.sample(findings, len(findings)))
        changes += found
        wanted -= bool(found)
        if not wanted:
            break
    return tuple(changes)
