"""Reads what to clone: from a TOML file, and from attributes and pragmas in the source."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from hotpave.cloning.spec import MOST_EVENTS, SELECTORS, CloneSpec, HookSpec, MonitorSpec, Spec
from hotpave.ir import Function, Module, Variable
from hotpave.ir.debug import function_location
from hotpave.ir.strings import read_string
from hotpave.model.errors import HotpaveError
from hotpave.model.record import Record, explain
from hotpave.passes.driver import unknown

LARGEST_BYTES = 4 << 20

_TABLES: dict[str, type[Record]] = {"clone": CloneSpec, "hook": HookSpec, "monitor": MonitorSpec}
_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+hotpave\b((?:\\[ \t]*\n|.)*)", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?\*/""", re.DOTALL
)

Kind = TypeVar("Kind", bound=Record)


def load_spec(path: Path) -> Spec:
    with path.open("rb") as file:
        content = file.read(LARGEST_BYTES + 1)
    if len(content) > LARGEST_BYTES:
        raise HotpaveError(f"{path} is larger than {LARGEST_BYTES >> 20} MB, which no spec is")
    try:
        return spec_of(tomllib.loads(content.decode("utf-8-sig")))
    except (ValueError, RecursionError, HotpaveError) as error:
        raise HotpaveError(f"{path}: {error}") from None


def spec_of(content: Mapping[str, Any]) -> Spec:
    for key, kind in _TABLES.items():
        tables = content.get(key)
        for table in tables if isinstance(tables, list) else [tables]:
            if isinstance(table, dict):
                _check_keys(table, kind, f"{key} key")
    _check_keys(content, Spec, "key")
    spec = _validated(content, Spec)
    for each in spec.clone:
        _check_selector(each)
    if len(spec.events) > MOST_EVENTS:
        raise HotpaveError(f"at most {MOST_EVENTS} events can be counted, not {len(spec.events)}")
    return spec


def asked_in_source(
    module: Module, read_source: Callable[[str], str | None], note: Callable[[str], None]
) -> dict[Function, CloneSpec]:
    asked = {}
    for function, text in (*_annotations(module), *_pragmas(module, read_source, note)):
        try:
            asked[function] = _request(function, text)
        except (ValueError, HotpaveError) as error:
            place = function_location(function)
            where = f"{Path(place.file).name}:{place.line}" if place else function.name
            raise HotpaveError(f"{where}: in `hotpave {text}`: {error}") from None
    return asked


def _request(function: Function, text: str) -> CloneSpec:
    if not (match := re.fullmatch(r"clone\b(.*)", text, re.DOTALL)):
        raise HotpaveError("expected `hotpave clone KEY = VALUE, ...`")
    table = tomllib.loads(f"clone = {{{match[1]}}}")["clone"] | {"function": function.name}
    return spec_of({"clone": table}).clone[0]


def _annotations(module: Module) -> Iterator[tuple[Function, str]]:
    listed = module.find_variable("llvm.global.annotations")
    for entry in listed.initializer.operands if listed and listed.initializer else ():
        target, string = entry.operands[:2]
        if isinstance(target, Function) and isinstance(string, Variable) and not target.is_declaration:
            words = read_string(string).split(maxsplit=1)
            if words[:1] == ["hotpave"]:
                yield target, "".join(words[1:])


def _pragmas(
    module: Module, read_source: Callable[[str], str | None], note: Callable[[str], None]
) -> Iterator[tuple[Function, str]]:
    """Clang passes over a pragma that it does not know, so these are read from the files."""
    files: dict[str, dict[int, list[Function]]] = {}
    for function in module.definitions:
        if place := function_location(function):
            files.setdefault(place.file, {}).setdefault(place.line, []).append(function)
    for file, functions in files.items():
        source = read_source(file) or ""
        if "hotpave" not in source:
            continue
        source = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), source)
        for pragma in _PRAGMA.finditer(source):
            line = source.count("\n", 0, pragma.end()) + 1
            # The name has to come before any body, declaration or other directive does.
            head = re.compile(r"[^{;#]*").match(source, pragma.end())
            lines = range(line + 1, line + 1 + (head[0].count("\n") if head else 0))
            following = next((functions[number] for number in lines if number in functions), [])
            if not following:
                note(f"The pragma at {Path(file).name}:{line} is not directly above a function that is used.")
            text = re.sub(r"\\[ \t]*\n", " ", pragma[1]).strip()
            yield from ((function, text) for function in following)


def _check_keys(table: Mapping[str, Any], kind: type[Record], noun: str) -> None:
    for key in table:
        if key not in kind.model_fields:
            raise unknown(noun, key, kind.model_fields)


def _check_selector(clone: CloneSpec) -> None:
    if clone.own_selector and not re.fullmatch(r"[A-Za-z_]\w*", clone.select, re.ASCII):
        raise unknown("selector", clone.select, SELECTORS)


def _validated(content: Mapping[str, Any], kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise HotpaveError(explain(error)) from None
