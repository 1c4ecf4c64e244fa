"""Copies functions out of a module, into one that can be compiled by itself."""

from collections.abc import Collection, Iterable

from hotpave.ir import Global, Module
from hotpave.toolchain.cache import filter_through
from hotpave.toolchain.compile import TRUST_DEBUG_INFORMATION


def extract(whole: bytes, functions: Iterable[str], tables: Collection[str], *options: str) -> Module:
    """`tables` are the functions' tables of labels, which go with them. Every local becomes a hidden global.

    Loads from constants still fold, but the one copy of each that has an address stays behind.
    """
    module = _through_extractor(whole, functions, tables, "--keep-const-init", *options)
    for variable in module.variables:
        if variable.name in tables:
            variable.leave_comdat()
            variable.visibility, variable.linkage = "default", "internal"
        elif variable.initializer and (variable.linkage == "appending" or is_replaceable(variable)):
            variable.leave_comdat()
            variable.initializer, variable.linkage = None, "external"
        elif variable.initializer:
            borrow(variable)
    return module


def remainder(whole: bytes, functions: Iterable[str], tables: Iterable[str]) -> Module:
    """The module without them."""
    return _through_extractor(whole, functions, tables, "--delete")


def is_replaceable(symbol: Global) -> bool:
    """Whether a definition with another meaning may take its place."""
    return not symbol.linkage.endswith("_odr") and symbol.is_interposable


def borrow(symbol: Global) -> None:
    """Keeps a definition for inlining and folding only."""
    symbol.leave_comdat()
    symbol.linkage = "available_externally"


def _through_extractor(
    whole: bytes, functions: Iterable[str], variables: Iterable[str], *options: str
) -> Module:
    selection = [*(f"--func={name}" for name in functions), *(f"--glob={name}" for name in variables)]
    return Module.parse(
        filter_through("llvm-extract", whole, TRUST_DEBUG_INFORMATION, *options, *selection, "-")
    )
