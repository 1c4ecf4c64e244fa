"""The x86-64 levels that functions are cloned for."""

import re
from functools import cache
from pathlib import Path

from hotpave.analysis.cpu import features
from hotpave.ir import Function, Type
from hotpave.model.recipe import LEVELS, Level
from hotpave.versions.registers import clobber_registers, register_obstacle

CAP_MARK = b"hotpave cpu level cap "

# What each level adds to the one before it, by LLVM's names. runtime/cpu.c tests the same.
_ADDED: dict[Level, tuple[str, ...]] = {
    "baseline": (),
    "x86-64-v2": ("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "sahf", "crc32"),
    "x86-64-v3": ("avx", "avx2", "bmi", "bmi2", "fma", "f16c", "lzcnt", "movbe", "xsave"),
    "x86-64-v4": ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
}
_KERNEL_NAMES = {
    "sse3": "pni", "sse4.1": "sse4_1", "sse4.2": "sse4_2", "sahf": "lahf_lm", "crc32": "sse4_2", "bmi": "bmi1",
    "lzcnt": "abm",
}  # fmt: skip


def features_of(level: Level) -> list[str]:
    return [feature for each in LEVELS[: LEVELS.index(level) + 1] for feature in _ADDED[each]]


@cache
def levels_of_this_machine() -> tuple[Level, ...]:
    listed = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    flags = listed[1].split() if listed else []
    return tuple(
        level for level in LEVELS if all(_KERNEL_NAMES.get(f, f) in flags for f in features_of(level))
    )


def level_obstacle(function: Function, level: Level) -> str | None:
    if level == "baseline":
        return None
    if not function.module.is_x86:
        return "CPU levels are for x86-64"
    if "strictfp" in function.attributes:
        return "it depends on the floating-point environment"
    if features(function) >= set(features_of(level)):
        return "the build's flags already allow this level"
    listed = (function.attributes.text("target-features") or "").split(",")
    if banned := [feature for feature in ("sse2", *features_of(level)) if f"-{feature}" in listed]:
        return f"the build's flags forbid {banned[0]}"
    if passes_wide_vector(function):
        return "it passes a vector of over 128 bits, which each level puts in different registers"
    return register_obstacle(function, features_of(level))


def passes_wide_vector(function: Function) -> bool:
    crossing = [call for call in function.calls if not call.intrinsic]
    kinds = [function.value_type.result, *function.value_type.parameters]
    kinds += [value.type for call in crossing for value in (call, *call.arguments)]
    return any(_has_wide_vector(kind) for kind in kinds)


def _has_wide_vector(kind: Type) -> bool:
    if kind.kind == "struct":
        return any(_has_wide_vector(field) for field in kind.fields)
    if kind.kind == "array":
        return _has_wide_vector(kind.element)
    return kind.is_vector and (kind.bits > 128 or kind.element.bits == 1)


def set_level(function: Function, level: Level) -> None:
    clobber_registers(function, features_of(level))
    # With cx16, a clone would inline the 16-byte atomics for which the baseline calls libatomic.
    change_features(function, [f"+{feature}" for feature in features_of(level) if feature != "cx16"])


def change_features(function: Function, changes: list[str]) -> None:
    if changes:
        present = function.attributes.text("target-features")
        function.attributes.add("target-features", ",".join([present, *changes] if present else changes))


def capped(binary: bytes, level: Level) -> bytes:
    """A copy of a binary that behaves as on a CPU of this level."""
    return binary.replace(CAP_MARK + b"3", CAP_MARK + b"%d" % LEVELS.index(level))
