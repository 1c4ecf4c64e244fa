"""The adaptive selector, which times the clones as the program runs. runtime/adaptive.c is the other side."""

from collections.abc import Callable, Sequence

from hotpave.ir import Block, Builder, Function, Value
from hotpave.versions.dispatch import declare_clone, start_dispatcher
from hotpave.versions.sampling import add_state, call_runtime, dispatch_sampling, word

RUNTIME = ("adaptive.c",)
_STATE_WORDS, _CONTENDER_WORDS = 22, 2


def dispatch_adaptively(declaration: Function, linkage: str, symbols: Sequence[str]) -> tuple[str, ...]:
    """Every CPU that gets here must be able to run all the clones. Returns the runtime files to link."""
    context = declaration.context
    kind = context.ptr.array(len(symbols))
    clones: list[Value] = [declare_clone(declaration, symbol) for symbol in symbols]
    table = declaration.module.add_variable(f"{declaration.name}.clones", kind)
    table.linkage, table.initializer, table.is_constant = "internal", kind.constants(clones), True
    count = context.i64.constant(len(symbols))
    adapt(start_dispatcher(declaration, linkage), len(symbols), lambda _: (table, count))
    return RUNTIME


def adapt(block: Block, most: int, clones: Callable[[Builder], tuple[Value, Value]]) -> None:
    """Ends the block. `clones` gives the address of an array of at `most` so many clones, and their number."""
    state = add_state(block.function, _STATE_WORDS + _CONTENDER_WORDS * most)

    def open_chunk(builder: Builder) -> Value:
        return call_runtime(builder, "hotpave_adaptive_open", word(builder, state), *clones(builder))

    dispatch_sampling(block, state, open_chunk, "hotpave_adaptive_close")
