"""Adds runtime/huge_pages.c to a program's link, with the parts of it that suit what the program calls."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from hotpave.ir import Function, Module
from hotpave.model.program import Program
from hotpave.model.recipe import HugePages
from hotpave.toolchain.compile import runtime_object
from hotpave.toolchain.link import extended

HUGE_PAGES = "huge-pages"

_ALLOCATING = ("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "_Znwm", "_Znam")
_MAPPING = ("mmap", "mmap64")
# These manage the heap themselves, show its size, or would make all of it resident.
_HEAP_MANAGING = ("brk", "sbrk", "mallopt", "mallinfo", "mallinfo2", "mcheck", "mcheck_pedantic", "mlockall")
_RLIMIT_DATA, _RLIMIT_AS, _PR_SET_SECCOMP = 2, 9, 22
_SECCOMP_CALLS = {"x86_64": (157, 317), "aarch64": (167, 277)}


@dataclass(frozen=True)
class _Habits:
    leaves_heap_alone: bool
    wrappable: tuple[str, ...]


def with_huge_pages(program: Program, pages: HugePages) -> Program:
    wrapped = _habits(program).wrappable
    defines = {"HOTPAVE_HEAP": pages.heap << 20 if may_reserve_heap(program) else 0}
    defines |= {"HOTPAVE_FRAMES": pages.blocks // 2} | {f"WRAP_{name}": 1 for name in wrapped}
    return extended(program, runtime_object("huge_pages.c", defines), [f"--wrap={name}" for name in wrapped])


def may_reserve_heap(program: Program) -> bool:
    """The heap belongs to the whole process, so never to a library."""
    return not program.is_library and _habits(program).leaves_heap_alone


@lru_cache(maxsize=8)
def _habits(program: Program) -> _Habits:
    module = Module.parse(program.bitcode)
    functions = {each.name: each for each in module.functions if each.users or not each.is_declaration}

    def may_call(name: str, firsts: Collection[int], position: int = 0) -> bool:
        """With one of these numbers as an argument."""
        if name not in functions:
            return False
        numbers = (each.integer for call in functions[name].callers for each in call.arguments[position:][:1])
        return not _is_only_called(functions[name]) or any(each in (None, *firsts) for each in numbers)

    limits_memory = any(
        may_call(name + suffix, (_RLIMIT_DATA, _RLIMIT_AS), position)
        for name, position in (("setrlimit", 0), ("prlimit", 1))
        for suffix in ("", "64")
    )
    # A sandbox may kill the program for a later madvise. The heap's advice comes before it.
    has_sandbox = (
        "seccomp_load" in functions
        or may_call("prctl", [_PR_SET_SECCOMP])
        or may_call("syscall", _SECCOMP_CALLS.get(program.triple.partition("-")[0], ()))
    )
    has_wrappers = any("-wrap" in word for word in (*program.link.before, *program.link.after))
    own = {each.name for each in module.globals if not each.is_declaration}
    return _Habits(
        leaves_heap_alone=not (limits_memory or "malloc" in own or functions.keys() & _HEAP_MANAGING),
        wrappable=() if has_sandbox or has_wrappers or "malloc" in own else _wrappable(functions, own),
    )


def _wrappable(functions: dict[str, Function], own: set[str]) -> tuple[str, ...]:
    """A function whose address is taken has to keep it."""
    fit = {name: _is_only_called(functions[name]) for name in (*_ALLOCATING, *_MAPPING) if name in functions}
    # LLVM makes calloc from malloc and memset.
    fit.setdefault("calloc", "malloc" in fit)
    # Advice would follow a block that grows unseen, beyond any bound.
    unfit = {*own, *(() if fit.get("realloc", True) else _ALLOCATING), *(_MAPPING * ("mremap" in functions))}
    return tuple(name for name, is_fit in fit.items() if is_fit and name not in unfit)


def _is_only_called(function: Function) -> bool:
    return function.linkage == "external" and len(function.callers) == len(function.users)
