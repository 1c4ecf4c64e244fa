"""Keeps an inline function of one file from standing in for a different one of the same name.

The linker takes one copy of each. Compilers usually inline all the calls, so programs get away with a `std::max`
that was compiled with -mavx2 in one file, or with two classes called `Helper`. hotpave inlines elsewhere than
they do. A file whose version is not the one that every other file would supply therefore calls a private copy.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from hotpave.ir import Call, Function, Module
from hotpave.model.program import Program
from hotpave.versions.dispatch import jump_to, move_to_clone, start_dispatcher

_PRIVATE = ".private"


def needing_copies(program: Program) -> dict[str, list[str]]:
    """For each surveyed file, the inline functions that it must not share."""
    versions = defaultdict[str, Counter[tuple[str | None, str]]](Counter)
    for file in program.files:
        for name, origin in file.survey.origins.items() if file.survey else ():
            versions[name][file.dialect, origin] += 1
    shared: dict[str, tuple[str | None, str]] = {
        name: own.most_common(1)[0][0] for name, own in versions.items()
    }
    # Any file may come to stay as it was built, and then its copy cannot be made private.
    for file in program.files:
        origins = file.survey.origins if file.survey else {}
        for name in file.defines & versions.keys():
            if name in shared and shared[name] != (file.dialect, origins.get(name, shared[name][1])):
                del shared[name]
    return {
        file.name: sorted(
            name for name, origin in file.survey.origins.items() if shared.get(name) != (file.dialect, origin)
        )
        for file in program.files
        if file.survey
    }


def make_private(module: Module, names: Collection[str]) -> None:
    """An inline function that calls one of them differs from its namesakes too."""
    private = dict.fromkeys(filter(None, map(module.find_function, names)))
    pending = list(private)
    while pending:
        callers = (call.function for call in pending.pop().callers)
        new = dict.fromkeys(f for f in callers if f.linkage == "linkonce_odr" and f not in private)
        private |= new
        pending += new
    for function in private:
        if all(isinstance(user, Call) and function not in user.arguments for user in function.users):
            _make_local(function)
        else:
            _leave_address(function)


def _leave_address(function: Function) -> None:
    """The symbol stays shared for those who take its address, which has to be the same in all files."""
    calls = function.callers
    stub = move_to_clone(function, function.name + _PRIVATE)
    for call in calls:
        call.callee = function
    _make_local(function)
    jump_to(start_dispatcher(stub, "linkonce_odr"), function)


def _make_local(function: Function) -> None:
    function.leave_comdat()
    function.visibility, function.linkage = "default", "internal"
