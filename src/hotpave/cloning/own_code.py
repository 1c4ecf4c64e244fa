"""Calls of the user's own hooks and selectors, and the starting file that `--template` writes for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hotpave.cloning.operands import c_type
from hotpave.ir import Builder, Function, Type, Value
from hotpave.ir.strings import add_string
from hotpave.model.errors import HotpaveError
from hotpave.rewrite.error_number import errno_address

_HEAD = """\
/* Hooks and selectors for `hotpave clone`. Name this file in the spec: sources = ["{name}"]
   They may be called from several threads at once, and must not throw. */
#include <stdatomic.h>
#include <stdio.h>
"""
_SELECTOR = """
/* Returns the number of the clone that serves this call, from 0 to clones - 1. Name it in `select`. */
int {name}({parameters}) {{
    static atomic_uint calls;
    return atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed) % clones;
}}
"""
_HOOK = """
/* `clone` is the number of the clone that runs, or -1 in a function that has none. */
void {name}({parameters}) {{
    fprintf(stderr, "{name}: %s, clone %d\\n", function, clone);
}}
"""


@dataclass(frozen=True)
class Prototype:
    is_selector: bool
    types: tuple[str, ...]
    names: tuple[str, ...]


class OwnCode:
    """Remembers how each of the user's functions is called."""

    def __init__(self) -> None:
        self.prototypes: dict[str, Prototype] = {}

    def call(
        self,
        builder: Builder,
        name: str,
        result: Type,
        caller: str,
        number: Value,
        given: Sequence[tuple[str, Value]],
    ) -> Value:
        """Passes the `caller`'s name, the `number`, and the values that are `given` with their names."""
        module = builder.function.module
        values = [value for _, value in given]
        prototype = Prototype(
            result.kind != "void",
            tuple(c_type(value.type) for value in values),
            tuple(each for each, _ in given),
        )
        first = self.prototypes.setdefault(name, prototype)
        if (first.is_selector, first.types) != (prototype.is_selector, prototype.types):
            raise HotpaveError(
                f"{name} would be called as both {_declared(first)} and {_declared(prototype)}"
            )
        arguments = [add_string(module, caller), number, *values]
        signature = result.function(*(argument.type for argument in arguments))
        callee = module.find_function(name) or module.add_function(name, signature)
        if not _accepts(callee, signature):
            raise HotpaveError(f"{name} has to be declared as {_declared(prototype, name)}")
        errno = errno_address(builder)
        saved = builder.load(builder.context.i32, errno, 4)
        call = builder.call(callee, *arguments, signature=signature)
        call.attributes.add("nounwind")
        builder.store(saved, errno, 4)
        return call

    def template(self, file_name: str) -> str:
        prototypes = dict(self.prototypes)
        if not prototypes:
            prototypes["select_clone"] = Prototype(is_selector=True, types=(), names=())
        return _HEAD.format(name=file_name) + "".join(
            (_SELECTOR if each.is_selector else _HOOK).format(name=name, parameters=_parameters(each))
            for name, each in prototypes.items()
        )


def _accepts(callee: Function, signature: Type) -> bool:
    """A function may leave out parameters at the end, and take a narrower integer."""
    own = callee.value_type
    pairs = [*zip(own.parameters, signature.parameters, strict=False)]
    pairs += [] if signature.result.kind == "void" else [(own.result, signature.result)]
    fits = all(
        mine == given or (mine.is_integer and given.is_integer and mine.bits < given.bits)
        for mine, given in pairs
    )
    return fits and len(own.parameters) <= len(signature.parameters)


def _declared(prototype: Prototype, name: str = "f") -> str:
    return f"`{'int' if prototype.is_selector else 'void'} {name}({_parameters(prototype)})`"


def _parameters(prototype: Prototype) -> str:
    declared = {"function": "const char *", "clones" if prototype.is_selector else "clone": "int "}
    for kind, given in zip(prototype.types, prototype.names, strict=True):
        name = re.sub(r"\W", "", re.sub(r"^\$(?=\d)", "argument", given))
        while name in declared or name == "calls":
            name += "_"
        declared[name] = kind
    return ", ".join(kind + name for name, kind in declared.items())
