"""Does in place what libstdc++ keeps out of line: small edits of strings, hashing, tree walks and `dynamic_cast`."""

from collections.abc import Callable

from hotpave.analysis.texts import constant_text, only_tested_for_zero
from hotpave.ir import Call, Value
from hotpave.model.recipe import Change
from hotpave.passes.libcalls import std_strings
from hotpave.passes.libcalls.library_calls import linked_runtime
from hotpave.passes.libcalls.routines import Routine, routine_pass
from hotpave.passes.libcalls.shortcuts import Shortcut

_STRING = "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"


def _in_ir(write_path: Callable[..., Value | None]) -> Callable[[Call, Change], None]:
    def write(call: Call, change: Change) -> None:
        path = Shortcut(call)
        path.finish(write_path(path, *call.arguments))

    return write


def _in_c(fast_path: str) -> Callable[[Call, Change], None]:
    def write(call: Call, change: Change) -> None:
        with linked_runtime(call.function, "cxx.c") as runtime:
            runtime.try_first(call, fast_path, *call.arguments)

    return write


def _comparison_obstacle(call: Call) -> str | None:
    literal = constant_text(call.arguments[1])
    if literal is None or len(literal) > std_strings.FEW:
        return "it compares with something other than a short constant"
    return None if only_tested_for_zero(call) else "it asks for more than equality"


PASS = routine_pass(
    "inline-cxx",
    "edits and hashes short strings, walks maps and casts objects without calling libstdc++",
    {
        f"_ZN{_STRING}9_M_appendEPKcm": Routine("pppl", 10, _in_ir(std_strings.append)),
        f"_ZN{_STRING}9_M_assignERKS4_": Routine("vpp", 10, _in_ir(std_strings.assign)),
        f"_ZN{_STRING}10_M_replaceEmmPKcm": Routine("ppllpl", 14, _in_ir(std_strings.replace)),
        f"_ZNK{_STRING}7compareEPKc": Routine("ipp", 20, _in_ir(std_strings.differs), _comparison_obstacle),
        "_ZSt11_Hash_bytesPKvmm": Routine("lpll", 10, _in_c("hash_bytes")),
        "__dynamic_cast": Routine("ppppl", 40, _in_c("cast_down")),
        **{
            f"_ZSt18_Rb_tree_{step}P{constness}St18_Rb_tree_node_base": Routine("pp", 4, _in_c(fast_path))
            for step, fast_path in (("increment", "next_node"), ("decrement", "previous_node"))
            for constness in ("", "K")
        },
    },
)
