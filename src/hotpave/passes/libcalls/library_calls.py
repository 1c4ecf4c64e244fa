"""Puts functions of the C runtime in the place of, or in front of, calls to the C library.

For early passes: LLVM's last pipeline inlines what the C file marks `always_inline`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hotpave.ir import Builder, Call, Function, Instruction, Value
from hotpave.ir.builder import Operand
from hotpave.ir.linking import link_into
from hotpave.rewrite.edges import replace_terminator, split_block, split_edge
from hotpave.rewrite.guard import NEARLY_ALWAYS
from hotpave.toolchain.cache import digest
from hotpave.toolchain.runtime_ir import runtime_ir

C_FILES = Path(__file__).with_name("c")

# The runtime is compiled for the caller's CPU, and hardened as the caller is.
_CPU_TEXTS = ("target-cpu", "target-features", "tune-cpu", "prefer-vector-width")
_INHERITED_TEXTS = (
    "frame-pointer", "probe-stack", "stack-protector-buffer-size", "zero-call-used-regs",
    "branch-target-enforcement", "sign-return-address", "sign-return-address-key", "guarded-control-stack",
    "branch-protection-pauth-lr", "stack-probe-size", "no-jump-tables", "split-stack",
)  # fmt: skip
_INHERITED_NUMBERS = (
    "ssp", "sspstrong", "sspreq", "noredzone", "fn_ret_thunk_extern", "speculative_load_hardening",
    "noimplicitfloat",
)  # fmt: skip
_PREFIX = "hotpave."


class Runtime:
    """One function's own copy of a C file."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.functions = functions

    def call(self, builder: Builder, name: str, *arguments: Operand) -> Call:
        return builder.call(self.functions[name], *arguments)

    def try_first(
        self, call: Instruction, name: str, *arguments: Operand, unless: Value | None = None
    ) -> None:
        """Calls `bool name(RESULT *result, arguments...)`, and makes the original call only if that says no.

        If the original returns nothing, there is no `result`. Where `unless` holds, which is rare, only the
        original is called.
        """
        builder = Builder(call)
        slot = [] if call.type.kind == "void" else [builder.stack_slot(call.type)]
        done = self.call(builder, name, *slot, *arguments)
        bypass(call, done, builder.load(call.type, slot[0], call.type.size) if slot else None)
        if unless:
            bypass(done, unless, done.type.constant(0), NEARLY_ALWAYS[::-1])


@contextmanager
def linked_runtime(
    caller: Function, file: str, defines: Mapping[str, str | int] | None = None, *, any_cpu: bool = False
) -> Iterator[Runtime]:
    """Links one of the C_FILES into the caller's module, and afterwards removes the functions left uncalled.

    A file with a constructor is for `any_cpu`, since that runs even where the caller is a clone that cannot.
    """
    module = caller.module
    linked = link_into(module, runtime_ir(C_FILES / file, module.triple, defines or {}), _PREFIX)
    functions = {each.name.removeprefix(_PREFIX): each for each in linked if isinstance(each, Function)}
    # Layout tells functions apart by their names.
    suffix = digest(caller.name, caller.attributes.text("target-features") or "")[:6]
    for each in linked:
        each.name, each.linkage = f"{each.name}.{suffix}", "internal"
    for function in functions.values():
        _inherit(function, caller, _INHERITED_TEXTS if any_cpu else (*_CPU_TEXTS, *_INHERITED_TEXTS))
    yield Runtime(functions)
    remaining = list(functions.values())
    while unused := [function for function in remaining if not function.users]:
        remaining = [function for function in remaining if function not in unused]
        for function in unused:
            function.erase()


def _inherit(function: Function, caller: Function, texts: Sequence[str]) -> None:
    for name in texts:
        if (text := caller.attributes.text(name)) is not None:
            function.attributes.add(name, text)
    for name in _INHERITED_NUMBERS:
        if name in caller.attributes:
            function.attributes.add(name)


def bypass(
    call: Instruction, done: Value, result: Value | None, weights: Sequence[int] = NEARLY_ALWAYS
) -> None:
    """Skips a call or an invoke where `done` holds, and takes `result` for what it would have returned."""
    head = call.block
    slow = split_block(call, "library")
    if call.opcode == "invoke":
        slow = split_edge(slow, call.successors[0], "library.returned")
        join = split_block(slow.terminator, "library.done")
    else:
        join = split_block(call.next, "library.done")
    replace_terminator(head, lambda builder: builder.branch(done, join, call.block, weights))
    if result:
        merged = Builder(join).phi(call.type)
        call.replace_uses(merged)
        merged.set_incoming([(result, head), (call, slow)])
