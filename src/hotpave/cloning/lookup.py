"""Finds the functions that a spec names."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from hotpave.ir import Function
from hotpave.ir.debug import function_location
from hotpave.model.errors import HotpaveError
from hotpave.passes.driver import unknown
from hotpave.toolchain.compile import demangle


class Directory:
    def __init__(self, spellings: Mapping[Function, set[str]]) -> None:
        self._named: dict[str, list[Function]] = {}
        for function, names in spellings.items():
            for name in sorted(with_shorter(names)):
                self._named.setdefault(name, []).append(function)

    def named(self, name: str) -> list[Function]:
        return self._named.get(name, [])

    def find(self, name: str, file: str | None = None) -> list[Function]:
        """One function of the source. It may be there several times, as one from a header is."""
        found = _defined(self.named(name))
        if not found:
            raise unknown("function", name, [each for each in self._named if _defined(self._named[each])])
        if file and not (found := [each for each in found if _is_in(each, file)]):
            raise HotpaveError(f"{file} defines no {name}; there is {_listed(_defined(self.named(name)))}")
        if len({function_location(each) or each.name for each in found}) > 1:
            raise HotpaveError(f"'{name}' may be any of {_listed(found)}; give its file or its parameters")
        return found


def readable_name(function: Function) -> str:
    return demangle([function.name.partition(".")[0]])[0]


def with_shorter(names: set[str]) -> set[str]:
    return names | {short for long in names for short in _shorter(long)}


def _shorter(name: str) -> set[str]:
    """A C++ name without what the demangler adds: the hidden namespace, tags, a template's result and types."""
    name = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", name)
    head = bare = re.sub(r"(?<!operator)\(.*", "", name)
    while (shorter := re.sub(r"<[^<>]*>", "", bare)) != bare:
        bare = shorter
    if "operator" in bare or not bare:
        return {name, head}
    short = bare.rpartition(" ")[2]
    start = max(head.find(" " + re.split(r"\W", short)[0]) + 1, 0) if " " in bare else 0
    return {name, head[start:], short}


def _defined(functions: Iterable[Function]) -> list[Function]:
    return [function for function in functions if not function.is_declaration]


def _is_in(function: Function, file: str) -> bool:
    place, wanted = function_location(function), PurePath(file).parts
    return place is not None and PurePath(place.file).parts[-len(wanted) :] == wanted


def _listed(functions: Iterable[Function]) -> str:
    def described(function: Function) -> str:
        place = function_location(function)
        return readable_name(function) + (
            f" in {PurePath(*PurePath(place.file).parts[-2:])}" if place else ""
        )

    return ", ".join(dict.fromkeys(map(described, functions)))
