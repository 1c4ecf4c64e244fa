"""The trial binary: every hot function behind a dispatcher that can switch between its variants at run time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hotpave.build.binary import placement
from hotpave.build.pieces import declaration_of
from hotpave.build.split import Split, Unit
from hotpave.build.variants import optimize_variant
from hotpave.ir import Builder
from hotpave.model.program import ADDED, Objects
from hotpave.model.recipe import Variant
from hotpave.profile.counter_file import CounterFile
from hotpave.toolchain.cache import digest, filter_through
from hotpave.toolchain.compile import compile_c, generate_code
from hotpave.toolchain.link import by_file, link
from hotpave.toolchain.parallel import in_parallel
from hotpave.versions.dispatch import jump_to, move_to_clone, start_dispatcher

# These mirror `struct sheet` and `struct trial` in runtime/probes/trial.c.
CHUNKS = 2048
PERIOD, CALLS, CALLERS, THREADS, CHUNKS_BEGUN, SCHEDULE, NANOSECONDS = 0, 1, 2, 3, 4, 5, 5 + CHUNKS
SHEET_WORDS = 5 + 2 * CHUNKS
_TRIAL_WORDS = 8
_ANONYMOUS = "hotpave.variant"


@dataclass(frozen=True)
class Compiled:
    code: bytes
    """An object that does not say which variant it is, so that equal code gives equal bytes."""
    applied: Counter[str]


class Arm(NamedTuple):
    """A variant at one placement."""

    code: bytes
    shift: int


def compile_variant(unit: Unit, variant: Variant) -> Compiled:
    optimized = optimize_variant(unit, variant)
    function = optimized.open()
    function.module.strip_debug_information()
    move_to_clone(function, _ANONYMOUS)
    return Compiled(generate_code(function.module.bitcode(), *optimized.llc_flags), optimized.applied)


class TrialLinker:
    """Holds what all of one program's trial binaries share."""

    def __init__(self, split: Split, rests: Objects, output: Path) -> None:
        self._program = split.program
        self.output = output
        self.counters = CounterFile(output.with_suffix(".sheets"), SHEET_WORDS * len(split.units))
        dispatchers = in_parallel(lambda pair: _dispatcher(*pair), list(enumerate(split.units.values())))
        self._objects: list[tuple[str, Path | bytes]] = [
            (file, path) for file in rests for path in rests[file]
        ]
        self._objects += zip((unit.file for unit in split.units.values()), dispatchers, strict=True)
        self._objects.append((ADDED, self.counters.runtime()))

    def link(self, arms: Sequence[Sequence[Arm]]) -> None:
        """Takes the arms of each of the split's units, in their order."""
        symbols = [
            [f"hotpave_{index}_{digest(arm.code)[:12]}_{arm.shift}" for arm in own]
            for index, own in enumerate(arms)
        ]
        named = {
            s: arm
            for names, own in zip(symbols, arms, strict=True)
            for s, arm in zip(names, own, strict=True)
        }
        objects = in_parallel(lambda symbol: _renamed(named[symbol].code, symbol), named)
        table = compile_c(_table(symbols), {"HOTPAVE_CHUNKS": CHUNKS, "HOTPAVE_FUNCTIONS": len(arms)})
        pads, ordering = placement(self._program, [(symbol, arm.shift) for symbol, arm in named.items()])
        everything = [*self._objects, *((ADDED, code) for code in (*objects, table)), *pads]
        link(self._program, by_file(self._program, everything), self.output, ["--strip-debug", *ordering])


def _renamed(code: bytes, symbol: str) -> bytes:
    return filter_through("llvm-objcopy", code, f"--redefine-sym={_ANONYMOUS}={symbol}", "-", "-")


def _table(symbols: Sequence[Sequence[str]]) -> str:
    lines = ['#include "trial.c"', *(f"void {symbol}(void);" for own in symbols for symbol in own)]
    lines += (
        f"static void *const arms_{index}[] = {{{', '.join(own)}}};" for index, own in enumerate(symbols)
    )
    trials = ", ".join(f"{{0, {own[0]}, arms_{index}, {index}}}" for index, own in enumerate(symbols))
    return "\n".join([*lines, f"struct trial hotpave_trials[] = {{{trials}}};"])


def _dispatcher(index: int, unit: Unit) -> bytes:
    """A call inside a chunk costs a decrement and an indirect jump. A chunk's first and last go to the runtime."""
    function, linkage = declaration_of(unit)
    module, context = function.module, function.context
    entry = start_dispatcher(function, linkage)
    function.attributes.remove("noreturn")
    threaded, head, count, rare, step, call = map(
        function.add_block, ("threaded", "head", "count", "rare", "step", "call")
    )
    builder = Builder(entry)
    shared = builder.offset(
        module.runtime_variable("hotpave_trials", context.i64.array(0)), index * _TRIAL_WORDS * 8
    )
    has_threads = builder.load(
        context.i64, module.runtime_variable("hotpave_trials_have_threads", context.i64), 8
    )
    builder.branch(builder.icmp("ne", has_threads, 0), threaded, head)

    builder = Builder(threaded)
    offset = module.runtime_variable("hotpave_trials_offset", context.i64)
    offset.is_thread_local = True
    address = builder.intrinsic("threadlocal.address", [context.ptr], offset)
    copy = builder.offset(shared, builder.load(context.i64, address, 8))
    builder.jump(head)

    builder = Builder(head)
    trial = builder.phi(context.ptr, [(shared, entry), (copy, threaded)])
    countdown = builder.load(context.i64, trial, 8)
    builder.branch(builder.icmp("sgt", countdown, 0), count, rare, [1000, 1])
    builder = Builder(count)
    builder.store(builder.sub(countdown, 1), trial, 8)
    builder.jump(call)
    builder = Builder(rare)
    builder.branch(builder.icmp("eq", countdown, 0), step, call)

    builder = Builder(step)
    own = builder.call(module.runtime_function("hotpave_trial_own", context.ptr.function(context.ptr)), trial)
    chunk = builder.call(
        module.runtime_function("hotpave_trial_step", context.i64.function(context.ptr)), own
    )
    if function.value_type.is_variadic:
        # Its arguments can only be passed on by a jump, so its chunks end where the next begins.
        builder.jump(call)
    else:
        last = function.add_block("last")
        builder.branch(builder.icmp("ne", chunk, 0), last, call)
        builder = Builder(last)
        result = builder.forward(builder.load(context.ptr, builder.offset(own, 8), 8))
        close = module.runtime_function(
            "hotpave_trial_close", context.void.function(context.ptr, context.i64)
        )
        builder.call(close, own, chunk)
        builder.ret(result)

    builder = Builder(call)
    state = builder.phi(context.ptr, [(trial, count), (trial, rare), (own, step)])
    jump_to(call, builder.load(context.ptr, builder.offset(state, 8), 8))
    return generate_code(module.bitcode(), *unit.codegen_flags)
