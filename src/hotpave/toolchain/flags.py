"""What a build's compiler and linker arguments mean, and what clang and lld are given in their place.

The stand-in compiler loads this for every file that it compiles, so it imports next to nothing.
"""

import os
import re

C_SUFFIXES = (".c", ".i")
CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".ii")
IR_SUFFIXES = (".ll", ".bc")
_LANGUAGES = {
    **dict.fromkeys(C_SUFFIXES, "c"),
    **dict.fromkeys(CXX_SUFFIXES, "c++"),
    **dict.fromkeys(IR_SUFFIXES, "ir"),
    **dict.fromkeys((".s", ".S", ".sx"), "assembler"),
    **dict.fromkeys((".m", ".mm", ".M", ".f", ".F", ".for", ".f90", ".F90", ".f95", ".d", ".go"), "other"),
}
_SAME_LANGUAGE = {"cpp-output": "c", "c++-cpp-output": "c++", "assembler-with-cpp": "assembler"}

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

_TAKES_A_VALUE = (
    r"-(o|x|I|D|U|L|l|B|T|u|z|e|A|MF|MT|MQ|MJ|include|imacros|isystem|iquote|idirafter|iprefix|iwithprefix"
    r"|iwithprefixbefore|isysroot|imultilib|include-pch|Xlinker|Xassembler|Xpreprocessor|Xclang|mllvm|specs"
    r"|target|aux-info|wrapper|dumpbase|dumpbase-ext|dumpdir|-param|-sysroot|-specs)"
)
_SIDE_FILES = (
    r"-(c|o.*|x.*|M.*|Wp,-M.*|aux-info|dump(base|dir).*|save-temps(=.*)?|fstack-usage|ftime-trace.*|v|H)"
)
_FOR_THE_LINKER = r"-(Wl,.*|Xlinker|[lLTz].*|[ue]|shared|static.*|rdynamic|s|(no-)?pie|nostartfiles|pipe)"
_FOR_THE_PREPROCESSOR = (
    r"-([IDU].*|Wp,.*|i(nclude|macros|system|quote|dirafter|prefix|withprefix).*|Xpreprocessor)"
)
# Clang takes these for GCC's sake, and does nothing about them.
_IGNORED_BY_CLANG = r"-f(non-call-exceptions|unsigned-bitfields|stack-check(=(?!no).*)?)"

# Choices that hotpave makes itself, and warnings as errors, which are set for another compiler's warnings.
_OVERRULED = (
    r"-f(no-)?(lto|fat-lto-objects|use-linker-plugin|whole-program(-vtables)?)|-flto[-=].*|-O[12g]?"
    r"|-fprofile-(instr-|sample-)?use(=.*)?|-fprofile-(correction|partial-training)|-gsplit-dwarf(=.*)?"
    r"|-Werror(=(?!implicit).*)?|-pedantic-errors|-Wl,--fatal-warnings|-save-temps(=.*)?|-w"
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
    r"|opt-info|dump-|callgraph-info|canonical-system|max-errors|concepts|modules-ts|deps-|module-mapper"
    r"|constexpr-|pch-|pretty-templates|printf-return|emit-struct-debug|function-cse|merge-debug|compare-elim"
    r"|delete-dead-exc|nothrow-opt|defer-pop|strength-reduce|profile-|excess-precision|merge-constants|keep-|track-macro|working-dir).*"
    r"|-m(no-)?(accumulate-outgoing-args|align-stringops|avx256-split-.*|stringop-strategy=.*|push-args"
    r"|tune=.*|inline-(all-)?stringops.*|branch-cost=.*|(move|store)-max=.*|mem(cpy|set)-strategy=.*)"
    r"|-g(no-)?(statement-frontiers|variable-location-views|record-gcc-switches)"
)
# The flags that give the same inline function another meaning, or tie it to another CPU.
_DIALECT = (
    r"-m(?!tune|llvm|(no-)?omit).*|-Ofast|-f(no-)?(.*math.*|fp-.*|signed-zeros|honor-.*|cx-.*|denormal.*|wrapv"
    r"|trapv|strict-overflow|(un)?signed-char|short-.*|exceptions)"
)
_FEATURE_CHECK = (
    r"\bconftest|/CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+/CompilerId)|/meson-private\b|-o /dev/null"
)
_DEBUG = r"-g(?:gdb|lldb)?([0-3]?)|-g(line-tables-only|mlt)|-gdwarf(?:-\d)?"
_STANDARDS = {
    "199901": "gnu99", "201112": "gnu11", "201710": "gnu17", "202311": "gnu23", "199711": "gnu++98",
    "201402": "gnu++14", "201703": "gnu++17", "202002": "gnu++20",
}  # fmt: skip
_IMPLIED_BY_MACRO = {
    "__SSP__ 1": "-fstack-protector",
    "__SSP_STRONG__ 3": "-fstack-protector-strong",
    "__SSP_ALL__ 2": "-fstack-protector-all",
    "__CET__ 3": "-fcf-protection=full",
    "__ARM_FEATURE_BTI_DEFAULT 1": "-mbranch-protection=standard",
    "_FORTIFY_SOURCE 2": "-D_FORTIFY_SOURCE=2",
    "_FORTIFY_SOURCE 3": "-D_FORTIFY_SOURCE=3",
}
_JUMP_ERRATUM = "-mbranches-within-32B-boundaries"

# What only concerns the user's linker: its plugin for LTO, its own memory, its warnings and its side files.
_NOT_FOR_LLD = (
    r"--?(plugin|plugin-opt|lto-.*|thinlto-.*|Map|dependency-file|out-implib|why-extract|cref|stats|verbose|t"
    r"|trace|M|print-.*|reduce-memory-overheads|hash-size|(no-)?warn-.*|fatal-warnings|(no-)?threads"
    r"|thread-count.*|fix-cortex-a53-835769|(no-)?copy-dt-needed-entries|(no-)?ctf-.*)(=.*)?"
)
_LINKER_TAKES_A_VALUE = r"--?(plugin|plugin-opt|Map|dependency-file|out-implib)"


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


def grouped(arguments: list[str]) -> list[list[str]]:
    """A compiler's arguments, with each option and its value in one group."""
    words = iter(arguments)
    return [[word, next(words, "")] if re.fullmatch(_TAKES_A_VALUE, word) else [word] for word in words]


def _without(pattern: str, arguments: list[str]) -> list[str]:
    return [word for group in grouped(arguments) if not re.fullmatch(pattern, group[0]) for word in group]


def value_of(option: str, arguments: list[str]) -> str | None:
    """The last value of a one-letter option such as -o."""
    values = ["".join(group)[2:] for group in grouped(arguments) if group[0].startswith(option)]
    return values[-1] if values else None


def sources(arguments: list[str], *, cxx: bool) -> list[tuple[str, str]]:
    """The files that a command compiles or assembles, each with its language. `cxx` says that g++ runs it."""
    found, chosen = [], "none"
    for group in grouped(arguments):
        if group[0].startswith("-x"):
            chosen = "".join(group)[2:]
        elif group[0] == "-" or not group[0].startswith("-"):
            language = _LANGUAGES.get("." + group[0].rpartition(".")[2], "")
            language = "c++" if cxx and language == "c" else language
            if language := language if chosen == "none" else _SAME_LANGUAGE.get(chosen, chosen):
                found.append((group[0], language))
    return found


def for_one_file(arguments: list[str]) -> list[str]:
    """A command's flags, without its files and without what would make it write or link anything."""
    return _without(f"{_SIDE_FILES}|{_FOR_THE_LINKER}|-|[^-].*", arguments)


def after_preprocessing(arguments: list[str]) -> list[str]:
    # CMake hands a precompiled header straight to clang's front end.
    direct = re.sub(r"\0-Xclang\0(-include(?:-pch)?)\0-Xclang(?=\0)", "\0\\1", "\0".join(["", *arguments]))
    return _without(_FOR_THE_PREPROCESSOR, direct.split("\0")[1:])


def is_feature_check(folder: str, arguments: list[str]) -> bool:
    """Whether a configure step is asking what the compiler can do, which is not worth recording."""
    return bool(re.search(_FEATURE_CHECK, " ".join([folder, *arguments])))


def makes_code(arguments: list[str]) -> bool:
    """False for preprocessing, assembly listings and questions about the compiler."""
    if any(word in ("-E", "-S", "-M", "-MM", "-fsyntax-only", "--version", "-###") for word in arguments):
        return False
    return any(group[0] == "-" or not group[0].startswith("-") for group in grouped(arguments))


def _last(pattern: str, arguments: list[str]) -> str:
    return next((flag for flag in reversed(arguments) if re.fullmatch(pattern, flag)), "")


def debug_level(arguments: list[str]) -> int:
    """0 for no debug information, 1 for line tables alone, 2 for more."""
    if match := re.fullmatch(_DEBUG, _last(_DEBUG, arguments)):
        return 1 if match[2] else min(int(match[1] or 2), 2)
    return 0


def optimization_level(arguments: list[str]) -> str:
    """The last -O flag, or nothing."""
    return _last(r"-O\w*", arguments)


def lto_choice(arguments: list[str]) -> str:
    """The last of -flto and -fno-lto, or nothing."""
    return _last(r"-flto(=.*)?|-fno-lto", arguments)


def dialect(arguments: list[str]) -> str:
    """The flags on which two files have to agree before one's inline functions may serve the other."""
    return " ".join(flag for flag in arguments if re.fullmatch(_DIALECT, flag))


def instrumentation(arguments: list[str]) -> str | None:
    """What makes a build no release build. Completes "it is built ..."."""
    if _last(r"-fsanitize=.*|-fno-sanitize=all", arguments).startswith("-fsanitize"):
        return "with a sanitizer"
    probes = _last(r"--coverage|-fprofile-(arcs|(instr-)?generate.*)", arguments)
    return "for coverage or profiling" if probes else None


def for_clang(arguments: list[str]) -> list[str]:
    """The flags without those that hotpave overrules, and with GCC's spellings changed to clang's."""
    level = optimization_level(arguments)
    kept = [flag for flag in arguments if flag == level or not re.fullmatch(r"-O\w*", flag)]
    kept = _without(_OVERRULED if debug_level(arguments) else f"{_OVERRULED}|{_DEBUG}", kept)
    kept = [_JUMP_ERRATUM if flag == f"-Wa,{_JUMP_ERRATUM}" else flag for flag in kept]
    return [re.sub(r"^(-falign-\w+=\d+):.*", r"\1", flag) for flag in kept]


def for_code_generator(arguments: list[str]) -> list[str]:
    """What clang would tell LLVM by an option, and not through the IR."""
    passed = [group[1] for group in grouped(arguments) if group[0] == "-mllvm"]
    return passed + ["-x86-branches-within-32B-boundaries"] * (_JUMP_ERRATUM in arguments)


def implied_flags(macros: str) -> list[str]:
    """The hardening, rounding and language standard that a compiler has without being told, from its own macros."""
    implied = [flag for macro, flag in _IMPLIED_BY_MACRO.items() if f"#define {macro}\n" in macros]
    # Under an ISO standard GCC fuses no multiply-add in C.
    if "#define __STRICT_ANSI__ " in macros and not re.search(
        r"#define __(clang__|cplusplus|FAST_MATH__) ", macros
    ):
        implied.append("-ffp-contract=off")
    standard = re.search(r"#define (?:__STDC_VERSION__|__cplusplus) (\d+)", macros)
    return implied + ([f"-std={_STANDARDS[standard[1]]}"] if standard and standard[1] in _STANDARDS else [])


def gcc_tuning(arguments: list[str], complaints: str) -> list[str]:
    """The flags that clang has just refused and that can be left out."""
    errors = " ".join(re.findall(r"error: .*", complaints))
    tuning = (flag for flag in arguments if re.fullmatch(_GCC_TUNING, flag))
    return [flag for flag in tuning if f"'{flag}'" in errors or f"CPU '{flag.partition('=')[2]}'" in errors]


def lost_meaning(arguments: list[str], complaints: str) -> str | None:
    """What clang ignores with a warning at most, although the program's meaning hangs on it."""
    if match := re.search(r"unknown attribute '(?:gnu::)?_*(symver|scalar_storage_order)_*'", complaints):
        return f"attribute {match[1]}"
    for flag in re.findall(r"optimization flag '([^']+)' is not supported", complaints):
        if not re.fullmatch(_GCC_TUNING, flag):
            return f"flag {flag}"
    if ignored := _last(_IGNORED_BY_CLANG, arguments):
        return f"flag {ignored}"
    # Distributions' spec files ask for what clang does anyway; others choose another C library.
    for group in grouped(arguments):
        match = re.fullmatch(r"--?specs[= ](.*)", " ".join(group))
        if match and not re.search(r"pie-|redhat-|package-notes", match[1]):
            return f"spec file {match[1]}"
    return None


def for_lld(arguments: list[str]) -> tuple[list[str], str]:
    """A linker's arguments as lld can take them, without the output, and the output."""
    words, kept, output = iter(arguments), [], "a.out"
    for word in words:
        if word in ("-o", "--output"):
            output = next(words, output)
        elif re.fullmatch(_LINKER_TAKES_A_VALUE, word):
            next(words, None)
        elif word in ("-b", "--format") or word.startswith("--format="):
            kind = word.partition("=")[2] or next(words, "")
            kept.append(f"--format={'binary' if kind == 'binary' else 'default'}")
        elif not re.fullmatch(_NOT_FOR_LLD, word):
            kept.append(word)
    return kept, output
