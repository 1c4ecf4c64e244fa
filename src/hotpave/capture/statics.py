"""Makes GCC's and clang's objects share the static variables of inline functions and templates."""

from collections.abc import Collection
from pathlib import Path

from hotpave.ir import Module
from hotpave.model.program import Survey
from hotpave.toolchain.compile import demangle
from hotpave.toolchain.steps import rewritten

_LOCAL_STATIC, _GUARD = ("_ZZ", "_ZGVZ"), "_ZGV"
_ABI_TAG = "B5cxx11"


def with_names_as_built(bitcode: Path, survey: Survey, built: Collection[str]) -> Path:
    """Clang repeats a function's ABI tag in the names of its statics, and GCC does not."""
    theirs = {name.replace(_ABI_TAG, ""): name for name in sorted(built) if name.startswith(_LOCAL_STATIC)}
    names = {
        name: new
        for name in sorted(survey.defines.difference(built))
        if (new := theirs.get(name.replace(_ABI_TAG, ""))) and new not in survey.defines
    }

    def rename(code: bytes) -> bytes:
        module = Module.parse(code)
        for variable in (each for each in module.variables if each.name in names):
            variable.leave_comdat()
            variable.name = names[variable.name]
        return module.bitcode()

    return rewritten(bitcode, rename, "names as built", *names.values()) if names else bitcode


def disputed_statics(survey: Survey, built: Collection[str]) -> list[str]:
    """Those that the two compilers still name or initialize differently, as the guards of their first use tell."""
    guards = sorted(name for name in built if name.startswith(_GUARD) and name not in survey.defines)
    variables = demangle(["_Z" + name.removeprefix(_GUARD) for name in guards]) if guards else []
    return [f"the definition of {name}" for name in variables]
