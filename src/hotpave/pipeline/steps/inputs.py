"""Reads the one file that `opt`, `cfg` and `profile` work on."""

import codecs
import shlex
from pathlib import Path

from hotpave import toolchain
from hotpave.analysis.sites import assign_sites, fingerprints, remove_sites
from hotpave.build.base import make_base, prepare, spellings
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError, ToolError
from hotpave.model.files import write_atomically
from hotpave.model.profile import FunctionProfile, Profile
from hotpave.passes.driver import unknown
from hotpave.profile.edges import set_weights

IR_SUFFIXES = (".ll", ".bc")
LARGEST_BYTES = 1 << 30


def read_module(path: Path, cflags: str = "", *, plain: bool = False) -> Module:
    """IR as it is. C and C++ as passes see them inside `optimize`, or if `plain`, as clang first writes them."""
    if path.stat().st_size > LARGEST_BYTES:
        raise HotpaveError(f"{path} is larger than {LARGEST_BYTES >> 30} GB")
    content = (
        path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if path.suffix in IR_SUFFIXES
        else _compile(path, cflags, plain)
    )
    module = Module.parse(content, str(path))
    if problem := module.problem():
        raise HotpaveError(f"{path} is not valid IR: {problem[:1000]}")
    return module


def write_module(module: Module, path: Path) -> None:
    """Writes it without its sites, which mean nothing outside hotpave."""
    for function in module.definitions:
        remove_sites(function)
    write_atomically(path, module.bitcode() if path.suffix == ".bc" else str(module))


def _compile(path: Path, cflags: str, plain: bool) -> bytes:
    flags = (
        "-O3",
        "-gline-tables-only",
        "-fno-discard-value-names",
        "-Qunused-arguments",
        *shlex.split(cflags),
    )
    try:
        raw = toolchain.clang(
            *flags, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", "-", "--", path
        )
    except ToolError as error:
        raise HotpaveError(f"{path} does not compile: {error}") from None
    if not raw:
        raise HotpaveError(f"{path} is neither C, C++ nor LLVM IR (.ll, .bc)")
    return raw if plain else make_base(prepare(raw))


def number(module: Module) -> dict[str, FunctionProfile]:
    """Gives all functions their sites, and returns empty profiles for them."""
    for function in module.definitions:
        assign_sites(function)
    return {name: FunctionProfile(fingerprint=each) for name, each in fingerprints(module).items()}


def load_counts(module: Module, profile: Profile | None) -> dict[str, FunctionProfile]:
    """Numbers the module and puts the profile's counts into its branch weights."""
    profiles = number(module)
    if profile is None:
        return profiles
    known = {name: each for name, each in profile.functions.items() if name in profiles}
    if not known:
        raise HotpaveError("the profile is of another program: it has none of these functions")
    for name, each in known.items():
        if each.fingerprint != profiles[name].fingerprint:
            raise HotpaveError(f"the profile was taken from a different version of {name}; take it again")
        set_weights(module.function(name), each.calls, each.edges)
    return profiles | known


def find_function(module: Module, name: str) -> Function:
    names = spellings(module.definitions)
    matches = [f for f in names if f.name == name] or [f for f in names if name in names[f]]
    if not matches:
        raise unknown("function", name, sorted(set().union(*names.values())))
    if len(matches) > 1:
        raise HotpaveError(f"'{name}' may be any of {', '.join(function.name for function in matches)}")
    return matches[0]
