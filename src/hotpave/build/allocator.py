"""Links mimalloc into a program, in place of the C library's allocator."""

import re
from pathlib import Path

from hotpave.build.habits import Habits
from hotpave.capture import elf
from hotpave.model.errors import ToolError
from hotpave.model.program import Program
from hotpave.toolchain.link import extended, link
from hotpave.toolchain.mimalloc import REPLACED, mimalloc_object
from hotpave.toolchain.symbols import symbols_of

_C_LIBRARY = re.compile(r"(.*/)?(libc\.(so[.\d]*|a\(.*\))|ld-.*)")
_CORE = ("malloc", "calloc", "realloc", "free")
_INSPECTING = (
    "mallinfo",
    "mallinfo2",
    "malloc_stats",
    "malloc_info",
    "mcheck",
    "mcheck_pedantic",
    "mprobe",
    "mtrace",
)
_RTLD_DEEPBIND = 8


def with_mimalloc(program: Program) -> Program:
    return extended(program, mimalloc_object(), ["--as-needed", "-lpthread"])


def allocator_obstacle(program: Program, output: Path) -> str | None:
    """Why its allocator cannot be replaced. Completes "it ..."."""
    if program.is_library:
        return "is a shared library, and the allocator belongs to the program that loads it"
    habits = Habits(program)
    if habits.defined.intersection(_CORE):
        return "has its own malloc"
    if inspecting := [name for name in _INSPECTING if name in habits.functions]:
        return f"calls {inspecting[0]}, which knows only the C library's allocator"
    if any(flags and flags & _RTLD_DEEPBIND for flags in habits.arguments("dlopen", 1)):
        return "loads libraries with RTLD_DEEPBIND, which would go on with another allocator"
    if habits.may_install_filter:
        return "may install a seccomp filter, which need not allow mimalloc's system calls"
    traced = link(program, {}, output, ["--trace-symbol=malloc"])
    definers = re.findall(r"^(.*): (?:shared )?definition of malloc$", traced, re.MULTILINE)
    if others := [Path(file).name for file in definers if not _C_LIBRARY.fullmatch(file)]:
        return f"has its own malloc, from {others[0]}"
    return None


def linking_obstacle(program: Program, output: Path) -> str | None:
    """The same, for what only a link with mimalloc shows."""
    replaced = with_mimalloc(program)
    try:
        link(replaced, {}, output)
    except ToolError as error:
        return f"cannot be linked with it: {error}"
    if (linked := elf.inspect(output)) and linked.needed:
        exported = {name.partition("@")[0] for name in symbols_of(output, "--dynamic").defined}
        if not exported.issuperset(REPLACED):
            return "hides its symbols, so its libraries would go on with another allocator"
    return None
