"""What a build's compiler arguments mean, and what clang is given in their place.

The stand-in compiler loads this for every file that it compiles, so it imports next to nothing.
"""

import os
import re

C_SUFFIXES = (".c", ".i")
CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ii")

BITCODE = ["-flto=full", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names"]

# Old code that GCC accepts with a warning, and clang only when asked.
LENIENT = [
    f"-Wno-error={name}"
    for name in (
        "implicit-function-declaration",
        "implicit-int",
        "int-conversion",
        "incompatible-pointer-types",
        "incompatible-function-pointer-types",
        "return-mismatch",
        "c++11-narrowing",
        "register",
        "reserved-user-defined-literal",
    )
]

# Choices that hotpave makes itself, and warnings as errors, which are set for another compiler's warnings.
_OVERRULED = (
    r"-f(no-)?(lto|fat-lto-objects|use-linker-plugin|whole-program)|-flto[-=].*|-fuse-ld=.*|--ld-path=.*"
    r"|-fprofile-(instr-|sample-)?use(=.*)?|-fprofile-(correction|partial-training)|-gsplit-dwarf(=.*)?"
    r"|-Werror(=(?!implicit).*)?|-pedantic-errors|-Wl,--fatal-warnings|-save-temps(=.*)?"
)

# GCC's switches for its own optimizers and diagnostics. Leaving one out changes no program's meaning.
_GCC_TUNING = (
    r"-f(no-)?(ipa-|tree-|graphite|loop-|sched|sel-sched|selective-sched|ira-|gcse|devirtualize|vect-|lra-"
    r"|simd-cost|modulo-sched|split-(loops|paths|ivs|wide)|unswitch|peel|predictive|prefetch|tracer|web"
    r"|rename-reg|reorder-|crossjumping|if-conversion|caller-saves|code-hoisting|conserve-stack|cse-|dce|dse"
    r"|early-inlining|partial-inlining|indirect-inlining|inline-|expensive-opt|forward-prop|guess-branch"
    r"|hoist-|isolate-|ivopts|live-range|move-loop|optimize-|peephole|rerun-|shrink-wrap|ssa-|store-merging"
    r"|thread-jumps|unroll-|variable-expansion|version-loops|vpt|align-|branch-|auto-inc|section-anchors"
    r"|aggressive-loop|allow-store-data|lifetime-dse|toplevel-reorder|var-tracking|diagnostics-|analyzer"
    r"|opt-info|dump-|callgraph-info|canonical-system|max-errors|concepts|modules-ts|deps-|module-mapper).*"
    r"|-m(no-)?(accumulate-outgoing-args|align-stringops|avx256-split-.*|stringop-strategy=.*|push-args)"
    r"|-g(no-)?(statement-frontiers|variable-location-views|record-gcc-switches)"
)

_FEATURE_CHECK = (
    r"\bconftest|/CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+/CompilerId)|/meson-private\b|-o /dev/null"
)
_DEBUG = r"-g(?:gdb|lldb)?([0-3]?)|-g(line-tables-only|mlt)|-gdwarf(?:-\d)?"


def expand(arguments: list[str]) -> list[str]:
    """The arguments with each response file replaced by its content."""
    expanded = []
    for argument in arguments:
        if argument.startswith("@") and os.access(argument[1:], os.R_OK):
            import shlex
            from pathlib import Path

            expanded += expand(shlex.split(Path(argument[1:]).read_text("utf-8-sig", "surrogateescape")))
        else:
            expanded.append(argument)
    return expanded


def is_feature_check(folder: str, arguments: list[str]) -> bool:
    """Whether a configure step is asking what the compiler can do. Bitcode would fool it."""
    return bool(re.search(_FEATURE_CHECK, " ".join([folder, *arguments])))


def makes_code(arguments: list[str]) -> bool:
    """False for preprocessing, assembly listings and questions about the compiler."""
    if any(argument in ("-E", "-S", "-M", "-MM", "-fsyntax-only", "--version") for argument in arguments):
        return False
    return any(argument == "-" or not argument.startswith("-") for argument in arguments)


def debug_level(arguments: list[str]) -> int:
    """0 for no debug information, 1 for line tables alone, 2 for more."""
    for flag in reversed(arguments):
        if match := re.fullmatch(_DEBUG, flag):
            return 1 if match[2] else min(int(match[1] or 2), 2)
    return 0


def without_overruled(arguments: list[str]) -> list[str]:
    overruled = _OVERRULED if debug_level(arguments) else f"{_OVERRULED}|{_DEBUG}"
    return [flag for flag in arguments if not re.fullmatch(overruled, flag)]


def gcc_tuning(complaints: str) -> list[str]:
    """The flags that clang has just refused and that can be left out."""
    refused = re.findall(r"error: (?:unknown argument:?|unsupported option) '([^']+)'", complaints)
    return [flag for flag in refused if re.fullmatch(_GCC_TUNING, flag)]


def lost_meaning(arguments: list[str], complaints: str) -> str | None:
    """What clang ignores with a warning at most, although the program's meaning hangs on it."""
    if match := re.search(r"unknown attribute '(?:gnu::)?_*(symver|scalar_storage_order)_*'", complaints):
        return f"attribute {match[1]}"
    # Distributions' spec files ask for what clang does anyway; others choose another C library.
    for flag, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if match := re.fullmatch(r"--?specs(?:=(.*))?", flag):
            specs = match[1] or following
            if not re.search(r"pie-|redhat-|package-notes", specs):
                return f"spec file {specs}"
    return None
