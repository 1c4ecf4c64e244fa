"""What a clone's compiler flags mean for one function. A flag is taken only if it is known to be harmless."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from hotpave.analysis.cpu import features
from hotpave.cloning.features import testable
from hotpave.cloning.harmless import checked_option, checked_pipeline
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.passes.driver import unknown
from hotpave.toolchain import clang
from hotpave.toolchain.cache import cached

_REFUSED = {
    "change frame pointers": r"-[fm](no-)?omit-(leaf-)?frame-pointer|-pg",
    "change unwind tables": r"-f(no-)?((asynchronous-)?unwind-tables|(cxx-|non-call-|sjlj-)?exceptions)",
    "change the ABI": (
        r"-m(16|32|64|x32)|-m(abi|regparm|cmodel|long-double|stack-alignment|preferred-stack|float-abi).*"
        r"|-m(no-)?(soft-float|red-zone|rtd|ms-bitfields|align-double|general-regs-only|sseregparm)"
        r"|-mno-(sse2?|x87|80387|mmx|fp-ret-in-387)|-m(arch|cpu)=.*\+no(fp|simd)(\+.*)?|--?target.*"
        r"|-f(no-)?((pcc|reg)-struct-return|short-(enums|wchar)|pack-struct.*|pic|PIC|pie|PIE|common|rtti"
        r"|visibility.*|tls-model.*|(clang-)?abi-.*|fixed-.*|call-(used|saved)-.*)"
    ),
    "change the language's meaning": (
        r"-Ofast|-std=.*|-ansi|-[DU].*|-mfpmath=.*|-mrecip.*|-f(no-)?(strict-.*|wrapv.*|trapv|.*math.*|fp-.*"
        r"|(un)?signed-.*|delete-null-pointer-checks|finite-loops|excess-precision.*|denormal.*|approx-func"
        r"|cx-.*|honor-.*|float-store|single-precision-constant|freestanding|openmp.*|threadsafe-statics)"
    ),
    "change the build's hardening": (
        r"-f(no-)?(sanitize.*|stack-protector.*|stack-clash.*|cf-protection.*)|-mbranch-protection.*"
    ),
}

_NO_VECTORS, _NO_SLP = "-vectorize-loops=false", "-vectorize-slp=false"
_NO_UNROLLING = "-disable-loop-unrolling"
# For each switch, the options of LLVM that stand for -fNAME and for -fno-NAME.
_SWITCHES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "unroll-loops": ((), (_NO_UNROLLING, "-interleave-loops=false")),
    "unroll-all-loops": (("-unroll-runtime", "-unroll-runtime-multi-exit", "-unroll-allow-partial"), ()),
    "vectorize": ((), (_NO_VECTORS,)),
    "tree-loop-vectorize": ((), (_NO_VECTORS,)),
    "tree-vectorize": ((), (_NO_VECTORS, _NO_SLP)),
    "slp-vectorize": ((), (_NO_SLP,)),
    "tree-slp-vectorize": ((), (_NO_SLP,)),
    "loop-interchange": (("-enable-loopinterchange",), ("-enable-loopinterchange=false",)),
    "unswitch-loops": (("-enable-nontrivial-unswitch",), ("-unswitch-threshold=0",)),
    "peel-loops": ((), ("-unroll-allow-peeling=false",)),
    "schedule-insns": ((), ("-enable-misched=false",)),
}
# For each switch, the attribute that -fno-NAME sets.
_ATTRIBUTES = {
    "jump-tables": ("no-jump-tables", "true"),
    "optimize-sibling-calls": ("disable-tail-calls", "true"),
    "builtin": ("no-builtins", ""),
}
# The passes that -fNAME adds at the levels that lack them.
_VECTORIZERS = {
    "vectorize": "loop-vectorize",
    "tree-loop-vectorize": "loop-vectorize",
    "tree-vectorize": "loop-vectorize,slp-vectorizer",
    "slp-vectorize": "slp-vectorizer",
    "tree-slp-vectorize": "slp-vectorizer",
}
_INLINING = ("inline", "inline-functions")
_LEVELS = {"-O": "O1", "-Og": "O1", "-O4": "O3"} | {f"-O{level}": f"O{level}" for level in "0123sz"}


@dataclass
class Flags:
    level: str = "O3"
    passes: str = ""
    switches: dict[str, bool] = field(default_factory=dict)
    llvm: list[str] = field(default_factory=list)
    machine: list[str] = field(default_factory=list)
    alignment: int = 64
    """Clones that start alike in their cache lines differ by their code alone."""

    @property
    def pipeline(self) -> str:
        if self.passes:
            return self.passes
        asked = [passes for name, passes in _VECTORIZERS.items() if self.switches.get(name)]
        added = [f"function({each},instcombine)" for each in asked] if self.level in ("O1", "Oz") else []
        return ",".join([f"default<{self.level}>", *added])

    @property
    def codegen_level(self) -> int:
        return int(self.level[1]) if self.level[1].isdigit() else 2

    @property
    def inlines(self) -> bool:
        return all(self.switches.get(name, True) for name in _INLINING)

    @property
    def llvm_options(self) -> list[str]:
        """Each once, since LLVM refuses an option that is given twice."""
        switched = [_SWITCHES[name][not on] for name, on in self.switches.items() if name in _SWITCHES]
        options = [*(option for options in switched for option in options), *self.llvm]
        if any("force-vector-width" in option for option in options):
            # LLVM takes a forced width for leave to reorder floating-point sums.
            options.append("-hints-allow-reordering=false")
        return list({option.lstrip("-").partition("=")[0]: option for option in options}.values())

    @property
    def llc_options(self) -> list[str]:
        """The one left out belongs to `opt` itself, not to the library that both are made of."""
        return [option for option in self.llvm_options if not option.startswith(_NO_UNROLLING)]

    @property
    def attributes(self) -> dict[str, str]:
        return dict(_ATTRIBUTES[name] for name, on in self.switches.items() if name in _ATTRIBUTES and not on)


@dataclass(frozen=True)
class Target:
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)


def parse_flags(text: str) -> Flags:
    try:
        words = iter(shlex.split(text))
    except ValueError as error:
        raise HotpaveError(f"cannot read the options {text}: {str(error).lower()}") from None
    flags = Flags()
    for flag in words:
        for reason, pattern in _REFUSED.items():
            if re.fullmatch(pattern, flag):
                raise HotpaveError(f"a clone cannot have {flag}: it would {reason}")
        _take(flags, flag, words)
    return flags


def _take(flags: Flags, flag: str, following: Iterator[str]) -> None:
    switch = flag.removeprefix("-f").removeprefix("no-")
    switches = [*_SWITCHES, *_ATTRIBUTES, *_INLINING]
    if flag in _LEVELS:
        flags.level = _LEVELS[flag]
    elif match := re.fullmatch(r"--?passes=(.+)", flag, re.DOTALL):
        flags.passes = checked_pipeline(match[1])
    elif flag.partition("=")[0] == "-mllvm":
        option = flag.partition("=")[2] or next(following, "")
        flags.llvm.append(checked_option(option))
    elif flag.startswith("-f") and switch in switches:
        flags.switches[switch] = not flag.startswith("-fno-")
    elif match := re.fullmatch(
        r"-falign-(functions|loops)=(1|2|4|8|16|32|64|128|256|512|1024|2048|4096)", flag
    ):
        if match[1] == "loops":
            flags.llvm.append(f"-align-loops={match[2]}")
        else:
            flags.alignment = int(match[2])
    elif re.fullmatch(r"-m(arch|cpu|tune|prefer-vector-width)=.+", flag) or _feature(flag) in testable(
        x86=True
    ):
        flags.machine.append(flag)
    else:
        known = [f"-f{no}{name}" for name in switches for no in ("", "no-")]
        known += [*_LEVELS, "-march=", "-mtune=", "-passes=", *(f"-m{name}" for name in testable(x86=True))]
        raise unknown("clone option", flag, known)


def target_for(function: Function, flags: Flags) -> Target:
    """The CPU only tunes the code, and adds the features that can be tested. Clang says which those are."""
    if not flags.machine:
        return Target()
    probe = _probe(function.module.triple, flags.machine)
    has, wanted = features(function), features(probe)
    added = tuple(name for name in testable(function.module.is_x86) if name in wanted and name not in has)
    removed = tuple(_feature(flag) for flag in flags.machine if flag.startswith("-mno-"))
    attributes = {}
    if any(flag.startswith(("-march", "-mcpu", "-mtune")) for flag in flags.machine):
        attributes["tune-cpu"] = (
            probe.attributes.text("tune-cpu") or probe.attributes.text("target-cpu") or ""
        )
    if width := probe.attributes.text("prefer-vector-width"):
        attributes["prefer-vector-width"] = width
    return Target(added, tuple(name for name in removed if name not in wanted), attributes)


def _feature(flag: str) -> str:
    return flag[2:].removeprefix("no-") if flag.startswith("-m") else ""


def _probe(triple: str, machine: list[str]) -> Function:
    arguments = (f"--target={triple}", *machine, "-Werror", "-c", "-emit-llvm", "-x", "c", "-", "-o", "-")

    def compile_probe() -> bytes:
        return clang("-Wno-unused-command-line-argument", *arguments, stdin=b"void probe(void) {}")

    try:
        native = any("native" in flag for flag in machine)
        return Module.parse(compile_probe() if native else cached(compile_probe, *arguments)).function(
            "probe"
        )
    except ToolError as error:
        cause = re.search(r"error: (.*)", str(error))
        raise HotpaveError(
            f"a clone cannot have {' '.join(machine)}: {cause[1] if cause else error}"
        ) from None
