"""A fast path, written in IR, in front of a library call. Where one of its checks fails, the call is made."""

from hotpave.ir import Builder, Call, Value
from hotpave.passes.libcalls.library_calls import bypass
from hotpave.rewrite.edges import replace_terminator, split_block
from hotpave.rewrite.guard import go_on_if

_USUALLY = (30, 1)


class Shortcut:
    """A fast path that is being written. It must have no side effect before its last check."""

    def __init__(self, call: Call) -> None:
        self.call = call
        head, function = call.block, call.function
        self._merge = split_block(call, "shortcut.end")
        start = function.add_block("shortcut", after=head)
        replace_terminator(head, lambda builder: builder.jump(start))
        self.builder = Builder(start, like=call)

    def require(self, *checks: Value) -> None:
        go_on_if(self.builder, checks, self._merge, "shortcut", _USUALLY)

    def finish(self, result: Value | None) -> None:
        """Joins the fast path with the call. LLVM threads the phis away, so each check leads straight to the call."""
        failing, last, truth = self._merge.predecessors, self.builder.block, self.call.context.i1
        self.builder.jump(self._merge)

        def merged(value: Value, otherwise: Value) -> Value:
            return Builder(self._merge).phi(value.type, [(value, last), *((otherwise, b) for b in failing)])

        bypass(
            self.call, merged(truth.constant(1), truth.zero), result and merged(result, result.type.poison)
        )
