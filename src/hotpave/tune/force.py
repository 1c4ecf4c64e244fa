"""The recipe for `--force`: the named passes wherever they are legal, with nothing timed."""

from collections.abc import Callable, Sequence

from hotpave.build.binary import LAYOUT
from hotpave.build.huge_pages import HUGE_PAGES
from hotpave.build.pieces import CPU_CLONE
from hotpave.build.split import Optimized
from hotpave.build.variants import before_late_passes, optimize_variant
from hotpave.ir import Function
from hotpave.model.recipe import LEVELS, Change, Level, Variant
from hotpave.model.result import Candidate
from hotpave.passes import driver
from hotpave.passes.definition import Pass, Stage
from hotpave.passes.table import PASSES
from hotpave.tune.subject import Decision, Hot
from hotpave.versions.levels import level_obstacle, levels_of_this_machine

FORCEABLE = (*PASSES, CPU_CLONE, LAYOUT, HUGE_PAGES)

_MOST_WORK, _FEWEST_SITES = 50_000, 8
"""Sites times blocks, for one pass. A pass analyses the whole function anew after each change."""
_FINDING_SECONDS = 10


def expand(names: Sequence[str]) -> tuple[str, ...]:
    for name in names:
        if name not in (*FORCEABLE, "all"):
            raise driver.unknown("pass", name, FORCEABLE)
    return FORCEABLE if "all" in names else tuple(names)


def force(hot: Hot, names: Sequence[str], levels: Sequence[Level]) -> Decision:
    passes = [pass_ for pass_ in PASSES.values() if pass_.name in names]
    candidates: list[Candidate] = []

    def changes(stage: Stage, fresh: Callable[[], Function]) -> tuple[Change, ...]:
        found: list[Change] = []
        for pass_ in (pass_ for pass_ in passes if pass_.stage == stage):
            found += _forced(pass_, fresh(), hot, candidates)
        return tuple(found)

    early = changes("early", hot.unit.open)
    late = changes("late", lambda: before_late_passes(hot.unit, Variant(changes=early)).open())
    function = hot.unit.open()
    wanted = levels or (LEVELS if CPU_CLONE in names else ())
    usable = [
        level
        for level in LEVELS
        if level == "baseline" or (level in wanted and not level_obstacle(function, level))
    ]
    candidates += (Candidate(name=level, verdict="kept", reason="forced") for level in usable[1:])
    # Each level costs a run of all the passes, so unless levels are named, only two of them get the changes.
    runnable = [level for level in usable if level in levels_of_this_machine()]
    changed = usable if levels else ["baseline", runnable[-1]]
    variants = tuple(
        Variant(level=level, changes=early + late if level in changed else ()) for level in usable
    )
    return Decision(variants, candidates=tuple(candidates))


def force_and_optimize(
    hot: Hot, names: Sequence[str], levels: Sequence[Level]
) -> tuple[Decision, dict[Variant, Optimized]]:
    """All of one function's work in Python, for another process to do."""
    decision = force(hot, names, levels)
    return decision, {variant: optimize_variant(hot.unit, variant) for variant in decision.variants}


def _forced(pass_: Pass, function: Function, hot: Hot, candidates: list[Candidate]) -> list[Change]:
    most = max(_FEWEST_SITES, _MOST_WORK // len(function.blocks))
    findings = driver.find(pass_, function, hot.profile, _FINDING_SECONDS)
    legal = sorted((each for each in findings if not each.obstacle), key=lambda each: -each.saving)
    chosen = list(dict.fromkeys(each.site for each in legal))[:most]
    changes = driver.wherever_legal(pass_, (each for each in findings if each.site in chosen))
    candidates += (
        Candidate(name=c.name, site=c.site, parameters=c.parameters, verdict="kept", reason="forced")
        for c in changes
    )
    candidates += (
        Candidate(name=pass_.name, site=each.site, verdict="not legal", reason=each.obstacle)
        for each in findings
        if each.obstacle
    )
    return changes
