"""Takes back what LLVM would assume of a file, although the original does not rely on it."""

import re
from collections.abc import Collection

from hotpave.ir import Function, Module
from hotpave.model.program import File, Program


def handles_exceptions(program: Program) -> bool:
    return any("_personality_" in name for survey in program.surveys for name in survey.needs)


def allow_unwinding(module: Module) -> None:
    """Exceptions pass through code that is compiled without them, such as C that calls back into C++.

    Clang marks all such code `nounwind`, so a caller that imported it would lose its handlers.
    """
    if all("nounwind" in function.attributes for function in module.definitions):
        for function in module.definitions:
            function.attributes.remove("nounwind")


def preemptible(program: Program) -> dict[str, list[str]]:
    """For each file of a shared library, the exports that the loader may take from elsewhere."""
    is_bound = any(re.fullmatch(r"-Bsymbolic(-functions)?", word) for word in program.link.arguments)
    exports = {name.partition("@")[0] for name in program.interface.exports}

    def own(file: File) -> list[str]:
        return (
            sorted(exports & file.defines) if program.is_library and not (program.archive or is_bound) else []
        )

    return {file.name: own(file) for file in program.files}


def interposable(module: Module, names: Collection[str]) -> list[Function]:
    """Those of the functions that no flag or attribute has tied to their definitions."""
    return [
        function
        for function in filter(None, map(module.find_function, names))
        if function.linkage == "external"
        and not function.is_declaration
        and "alwaysinline" not in function.attributes
        and function.is_interposable
    ]


def allow_interposition(module: Module, names: Collection[str]) -> None:
    """As -fsemantic-interposition, which would also stop the inlining of C++'s inline functions."""
    # GCC inlines what is declared `inline` all the same.
    for function in (each for each in interposable(module, names) if "inlinehint" not in each.attributes):
        function.attributes.add("noinline")
        # LLVM infers nothing from the body of such a function.
        function.attributes.add("nobuiltin")
