"""Compiles one variant of one function: CPU level, early passes, LLVM's last pipeline, late passes."""

from collections import Counter
from collections.abc import Iterable

from hotpave.build.options import KEEP_TAILS, OPTIONS, Option
from hotpave.build.split import LAST_PIPELINE, Optimized, Unit
from hotpave.ir import Function
from hotpave.model.errors import HotpaveError
from hotpave.model.recipe import Variant
from hotpave.passes import driver
from hotpave.toolchain.compile import optimize
from hotpave.versions.levels import level_obstacle, set_level


def after_early_passes(unit: Unit, variant: Variant) -> tuple[Function, Counter[str]]:
    function = unit.open()
    if obstacle := level_obstacle(function, variant.level):
        raise HotpaveError(f"{unit.name} cannot be cloned for {variant.level}: {obstacle}")
    set_level(function, variant.level)
    for option in _options(variant):
        for name, value in option.attributes.items():
            function.attributes.add(name, value)
    return function, driver.apply_stage("early", function, variant.changes)


def before_late_passes(unit: Unit, variant: Variant) -> Optimized:
    early = tuple(change for change in variant.changes if driver.lookup(change.name).stage == "early")
    variant = variant.model_copy(update={"changes": early})
    if variant not in unit.halfway:
        function, applied = after_early_passes(unit, variant)
        flags = [flag for option in _options(variant) for flag in option.opt]
        pipeline = ",".join([*_cleanups(applied), LAST_PIPELINE])
        bitcode = optimize(function.module.bitcode(), pipeline, *_once(flags))
        unit.halfway[variant] = Optimized(unit.symbol, bitcode, (), applied)
    return unit.halfway[variant]


def optimize_variant(unit: Unit, variant: Variant) -> Optimized:
    if variant not in unit.optimized:
        unit.optimized[variant] = _optimize(unit, variant)
    return unit.optimized[variant]


def _optimize(unit: Unit, variant: Variant) -> Optimized:
    if variant.changes:
        driver.check_changes(unit.open(), variant.changes)
    stages = {driver.lookup(change.name).stage for change in variant.changes}
    middle = before_late_passes(unit, variant)
    bitcode, applied = middle.bitcode, middle.applied
    if "late" in stages:
        function = middle.open()
        if late := driver.apply_stage("late", function, variant.changes):
            bitcode, applied = function.module.bitcode(), applied + late
        if cleanups := _cleanups(late):
            bitcode = optimize(bitcode, ",".join(cleanups))
    flags = [*unit.codegen_flags, *(flag for option in _options(variant) for flag in option.llc)]
    for pass_ in map(driver.lookup, applied):
        flags += (*pass_.llc_flags, *(KEEP_TAILS if pass_.keeps_tails else ()))
    return Optimized(unit.symbol, bitcode, _once(flags), applied)


def _options(variant: Variant) -> list[Option]:
    for name in variant.options:
        if name not in OPTIONS:
            raise driver.unknown("LLVM option", name, OPTIONS)
    return [OPTIONS[name] for name in variant.options]


def _cleanups(applied: Iterable[str]) -> list[str]:
    return [
        f"function({cleanup})"
        for cleanup in dict.fromkeys(driver.lookup(n).cleanup for n in applied)
        if cleanup
    ]


def _once(flags: Iterable[str]) -> tuple[str, ...]:
    """LLVM refuses an option that is given twice."""
    return tuple({flag.partition("=")[0]: flag for flag in flags}.values())
