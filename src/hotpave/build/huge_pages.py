"""Adds runtime/huge_pages.c to a program's link, with the parts of it that suit what the program calls."""

from dataclasses import dataclass
from functools import lru_cache

from hotpave.build.habits import Habits
from hotpave.model.errors import HotpaveError
from hotpave.model.program import Program
from hotpave.model.recipe import HugePages
from hotpave.toolchain.compile import runtime_object
from hotpave.toolchain.link import extended

HUGE_PAGES = "huge-pages"

_ALLOCATING = ("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "_Znwm", "_Znam")
_MAPPING = ("mmap", "mmap64")
# These manage the heap themselves, show its size, or would make all of it resident.
_HEAP_MANAGING = (
    "brk", "sbrk", "mallopt", "malloc_trim", "mallinfo", "mallinfo2", "malloc_stats", "malloc_info",
    "mcheck", "mcheck_pedantic", "mlockall",
)  # fmt: skip
# Each child would pay for a huge page of its own, and glibc would keep what each thread frees.
_MULTIPLYING = (
    "fork", "_Fork", "clone", "pthread_create", "thrd_create", "__kmpc_fork_call", "GOMP_parallel",
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE",
)  # fmt: skip
_MEMORY_LIMITS = (2, 9)
"""RLIMIT_DATA and RLIMIT_AS."""
_MAP_32BIT = 0x40


@dataclass(frozen=True)
class _Parts:
    heap: bool
    wrapped: tuple[str, ...]


def with_huge_pages(program: Program, pages: HugePages) -> Program:
    if program.is_library:
        raise HotpaveError(f"{program.name} is a shared library, which cannot have huge pages")
    parts = _parts(program)
    defines = {"HOTPAVE_HEAP": pages.heap << 20 if parts.heap else 0}
    defines |= {"HOTPAVE_FRAMES": pages.blocks // 2} | {f"WRAP_{name}": 1 for name in parts.wrapped}
    code = runtime_object("huge_pages.c", defines)
    return extended(program, code, [f"--wrap={name}" for name in parts.wrapped])


def may_reserve_heap(program: Program) -> bool:
    return _parts(program).heap


@lru_cache(maxsize=8)
def _parts(program: Program) -> _Parts:
    habits, words = Habits(program), program.link.arguments
    # Code that is loaded later, such as an interpreter's modules, may do anything.
    if habits.uses("dlopen", "dlmopen") or "malloc" in habits.defined:
        return _Parts(heap=False, wrapped=())
    # Only a position-dependent program has its heap among the low addresses that programs ask for.
    is_in_the_way = "-pie" not in words and _may_place_mappings(habits)
    objects = is_in_the_way or _may_limit_memory(habits) or habits.uses(*_MULTIPLYING, *_HEAP_MANAGING)
    # The heap's advice comes before any sandbox, but not that for blocks.
    keeps_calls = habits.may_install_filter or any("-wrap" in word for word in words)
    return _Parts(heap=not objects, wrapped=() if keeps_calls else _wrappable(habits))


def _may_limit_memory(habits: Habits) -> bool:
    return habits.may_call_kernel("setrlimit", "prlimit", "brk", "mlockall") or any(
        habits.may_pass(name + suffix, position, _MEMORY_LIMITS.__contains__)
        for name, position in (("setrlimit", 0), ("prlimit", 1))
        for suffix in ("", "64")
    )


def _may_place_mappings(habits: Habits) -> bool:
    return habits.may_pass("shmat", 1, bool) or any(
        habits.may_pass(name, 0, bool) or habits.may_pass(name, 3, lambda flags: flags & _MAP_32BIT)
        for name in _MAPPING
    )


def _wrappable(habits: Habits) -> tuple[str, ...]:
    """A function whose address is taken has to keep it."""
    fit = {name: habits.only_calls(name) for name in (*_ALLOCATING, *_MAPPING) if name in habits.functions}
    # LLVM makes calloc from malloc and memset.
    fit.setdefault("calloc", "malloc" in fit)
    # Advice would follow a block that grows unseen, beyond any bound.
    unfit = {*(() if fit.get("realloc", True) else _ALLOCATING), *(_MAPPING * habits.uses("mremap"))}
    return tuple(name for name, is_fit in fit.items() if is_fit and name not in unfit | habits.defined)
