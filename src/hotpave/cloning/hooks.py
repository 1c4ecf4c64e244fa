"""Puts calls of the user's hooks, and of the monitor, into a function before it is cloned."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotpave.cloning import operands, places
from hotpave.cloning.lookup import Directory, readable_name
from hotpave.cloning.own_code import OwnCode
from hotpave.cloning.places import Place
from hotpave.cloning.spec import MOST_EVENTS, HookSpec
from hotpave.ir import Builder, Function, Module, Value
from hotpave.ir.debug import location
from hotpave.ir.marks import OUTLIVED
from hotpave.model.errors import HotpaveError
from hotpave.passes.driver import unknown
from hotpave.rewrite.attributes import forget_inferences
from hotpave.versions.sampling import call_runtime

_NUMBER = "hotpave.clone.number"
# The order of hooks that meet between the same two instructions.
_ORDER = ("entry", "after call", "after line", "before line", "before call", "exit")


@dataclass(frozen=True)
class Watch:
    """A function's number for the monitor, and its first row."""

    function: int
    row: int


def add_hooks(
    function: Function,
    hooks: Sequence[HookSpec],
    watch: Watch | None,
    directory: Directory,
    own: OwnCode,
    *,
    cloned: bool,
) -> int:
    """Returns at how many places the user's hooks are called."""
    name = readable_name(function)
    if "naked" in function.attributes or "presplitcoroutine" in function.attributes:
        raise HotpaveError(f"{name} cannot have hooks: it manages its own stack frame")
    hooks = sorted(hooks, key=lambda hook: next(i for i, at in enumerate(_ORDER) if hook.at.startswith(at)))
    # Finding exits may replace calls, so it comes first. No hook goes in until all places are known.
    exits = places.exits(function) if watch or any(hook.at == "exit" for hook in hooks) else []
    entry = places.entry(function)
    found = [{"entry": entry, "exit": exits}.get(hook.at) for hook in hooks]
    chosen = [
        (hook, _inside(function, hook, directory) if at is None else at)
        for hook, at in zip(hooks, found, strict=True)
    ]
    visit = (
        Builder(function.entry.start).stack_slot(function.context.i64.array(1 + MOST_EVENTS))
        if watch
        else None
    )

    def call_hooks(*kinds: str) -> None:
        for hook, at in chosen:
            for place in at if hook.at.startswith(kinds) else ():
                _call_hook(hook, place, name, own, cloned)

    def call_monitor(runtime: str, at: list[Place]) -> None:
        for place in at if watch and visit else ():
            assert watch and visit
            builder = _builder(place)
            row = (
                builder.add(_number(builder), watch.row)
                if cloned
                else builder.context.i32.constant(watch.row)
            )
            call_runtime(builder, runtime, visit, row.type.constant(watch.function), row, returns=False)

    # The time of the user's entry and exit hooks is not the clone's.
    call_hooks("entry")
    call_monitor("hotpave_monitor_enter", entry)
    call_hooks("before", "after")
    call_monitor("hotpave_monitor_leave", exits)
    call_hooks("exit")
    for marker in function.calls:
        if marker.metadata(OUTLIVED):
            marker.erase()
    forget_inferences([function])
    return sum(len(at) for _, at in chosen)


def tell_number(module: Module, number: int) -> None:
    """Lets the hooks in a clone's module know which clone it is."""
    if question := module.find_function(_NUMBER):
        for call in question.callers:
            call.replace(call.type.constant(number))


def _inside(function: Function, hook: HookSpec, directory: Directory) -> list[Place]:
    side, kind, what = hook.at.split(" ", 2)
    name = readable_name(function)
    if kind == "line":
        if not (found := places.at_line(function, int(what), after=side == "after")):
            lines = [place.line for each in function.instructions if (place := location(each))]
            nearest = min(lines, key=lambda line: abs(line - int(what)), default=None)
            raise HotpaveError(
                f"{name} has no code on line {what}"
                + (f"; the nearest is on line {nearest}" if nearest else "")
            )
    elif not (found := places.at_calls(function, directory.named(what), what, after=side == "after")):
        callees = dict.fromkeys(call.callee for call in function.calls if not call.intrinsic)
        known = [readable_name(each).partition("(")[0] for each in callees if isinstance(each, Function)]
        raise HotpaveError(f"in {name}, {unknown('call', what, known)}")
    return found


def _call_hook(hook: HookSpec, place: Place, function: str, own: OwnCode, cloned: bool) -> None:
    builder = _builder(place)
    try:
        given = [
            (name, operands.at_place(builder, place, name, is_entry=hook.at == "entry"))
            for name in hook.arguments
        ]
        number = _number(builder) if cloned else builder.context.i32.constant(-1)
        own.call(builder, hook.call, builder.context.void, function, number, given)
    except HotpaveError as error:
        raise HotpaveError(f"the hook {hook.call} in {function} ({hook.at}): {error}") from None


def _number(builder: Builder) -> Value:
    return builder.call(builder.function.module.runtime_function(_NUMBER, builder.context.i32.function()))


def _builder(place: Place) -> Builder:
    """A call that may be inlined needs a source location."""
    if location(place.before):
        return Builder(place.before)
    located = (each for each in reversed(place.before.function.instructions) if location(each))
    return Builder(place.before, like=place.scope or next(located, None))
