"""Dispatchers that send most calls straight on, and now and then one through hotpave's runtime to be timed.

Their state is the thread's own. Its first word counts the calls down, and its second is the clone that serves.
"""

from collections.abc import Callable

from hotpave.ir import Block, Builder, Function, Value, Variable
from hotpave.ir.marks import TAIL_CALLS
from hotpave.versions.dispatch import jump_to, start_dispatcher

CURRENT = 1


def note_tail_calls(function: Function) -> None:
    """Call this while the function has its body. Its declaration then tells the dispatcher."""
    if any(call.must_be_tail for call in function.calls):
        function.attributes.add(TAIL_CALLS, "")


def add_state(dispatcher: Function, words: int) -> Variable:
    kind = dispatcher.context.i64.array(words)
    state = dispatcher.module.add_variable(f"{dispatcher.name}.selector", kind)
    state.linkage, state.initializer, state.is_thread_local, state.alignment = "internal", kind.zero, True, 8
    return state


def word(builder: Builder, state: Variable, index: int = 0) -> Value:
    """The address of a word of this thread's state."""
    own = builder.intrinsic("threadlocal.address", [state.type], state)
    return builder.offset(own, index, builder.context.i64)


def call_runtime(builder: Builder, name: str, *arguments: Value, returns: bool = True) -> Value:
    """Calls a function of the runtime that returns a word, or nothing."""
    result = builder.context.i64 if returns else builder.context.void
    signature = result.function(*(argument.type for argument in arguments))
    return builder.call(builder.function.module.runtime_function(name, signature), *arguments)


def dispatch_sampling(block: Block, state: Variable, open_: Callable[[Builder], Value], close: str) -> None:
    """Ends the block. `open_` comes before a sampled call, and what it gives, unless 0, goes to `close` after it."""
    function, builder = block.function, Builder(block)
    usual, sampled = function.add_block("usual"), function.add_block("sampled")
    countdown = word(builder, state)
    left = builder.load(function.context.i64, countdown, 8)
    builder.branch(builder.icmp("sgt", left, 0), usual, sampled, [255, 1])
    builder = Builder(usual)
    builder.store(builder.sub(left, 1), countdown, 8)
    jump_to(usual, _current(builder, state))
    jump_to(sampled, _sampler(function, state, open_, close))


def _sampler(function: Function, state: Variable, open_: Callable[[Builder], Value], close: str) -> Function:
    """A function of its own, so that the usual call needs no stack frame."""
    sampler = function.declare_twin(f"{function.name}.sampled")
    block = start_dispatcher(sampler, "internal")
    sampler.attributes.add("noinline")
    builder = Builder(block)
    ticket = open_(builder)
    target = _current(builder, state)
    # Only a jump passes on an unknown number of arguments, and keeps a chain of tail calls off the stack.
    if not function.value_type.is_variadic and TAIL_CALLS not in function.attributes:
        timed, block = sampler.add_block("timed"), sampler.add_block("untimed")
        builder.branch(builder.icmp("ne", ticket, 0), timed, block)
        builder = Builder(timed)
        result = builder.forward(target)
        call_runtime(builder, close, word(builder, state), ticket, returns=False)
        builder.ret(result)
    jump_to(block, target)
    return sampler


def _current(builder: Builder, state: Variable) -> Value:
    return builder.load(builder.context.ptr, word(builder, state, CURRENT), 8)
