"""From the captured program to the base: inlined by LLVM's PGO, but not yet vectorized."""

import base64
import binascii
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from hotpave.analysis.secrecy import mark_secrets
from hotpave.build.inlining import defer_inlining, keep_long_calls_apart
from hotpave.ir import Function, Module
from hotpave.model.errors import HotpaveError
from hotpave.rewrite.floats import lower_multiply_adds
from hotpave.toolchain import run
from hotpave.toolchain.cache import cached, digest, filter_through
from hotpave.toolchain.compile import as_file, demangle, optimize

_PIPELINE = "thinlto-pre-link<O3>"


def prepare(bitcode: bytes, keep: Sequence[str] = ()) -> bytes:
    """Records what must hold of each function while it is still as its source has it."""
    module = Module.parse(bitcode)
    if any(function.intrinsic.startswith("coro.") for function in module.functions):
        # The pre-link pipeline would leave coroutines whole, and no code can be generated for them so.
        module = Module.parse(optimize(bitcode, "coro-early,cgscc(coro-split),coro-cleanup"))
    module.run_passes("name-anon-globals,function(sroa<preserve-cfg>)")
    lower_multiply_adds(module, inlined=False)
    mark_secrets(module)
    for function, names in spellings(module.definitions).items() if keep else ():
        if not names.isdisjoint(keep):
            _keep(function)
    for function in module.definitions:
        defer_inlining(function)
    return module.bitcode()


def make_base(prepared: bytes, counts: str = "", scratch: Path = Path()) -> bytes:
    """`scratch` is only needed with counts."""
    module = Module.parse(with_pgo(prepared, counts, _PIPELINE, scratch))
    base = Module.parse(optimize(keep_long_calls_apart(module).bitcode(), _PIPELINE))
    lower_multiply_adds(base, inlined=True)
    return base.bitcode()


def spellings(functions: Iterable[Function]) -> dict[Function, set[str]]:
    """The names that a user may call each function by. Linking gives same-named statics a numeric suffix."""
    functions = list(functions)
    symbols = [function.name.partition(".")[0] for function in functions]
    return {
        function: {function.name, symbol, plain, plain.partition("(")[0]}
        for function, symbol, plain in zip(functions, symbols, demangle(symbols), strict=True)
    }


def _keep(function: Function) -> None:
    function.attributes.add("hotpave-keep", "")
    # Inlined into a hot caller, its code would be transformed there.
    function.attributes.remove("alwaysinline")
    function.attributes.add("noinline")
    for call in function.callers:
        call.attributes.remove("alwaysinline")


def with_pgo(bitcode: bytes, counts: str, pipeline: str, scratch: Path) -> bytes:
    """Runs one of LLVM's pre-link pipelines with a profile, given as text."""
    if not counts:
        return filter_through("opt", bitcode, f"-passes={pipeline}")

    def make() -> bytes:
        text = as_file(counts.encode(errors="surrogateescape"), scratch, ".proftext")
        indexed = scratch / f"{digest(counts, pipeline)}.profdata"
        run("llvm-profdata", "merge", text, "-o", indexed)
        use = ("-pgo-kind=pgo-instr-use-pipeline", f"-profile-file={indexed}")
        return run("opt", f"-passes={pipeline}", *use, stdin=bitcode)

    return cached(make, bitcode, counts, pipeline)


def pack_counts(counts: str) -> str:
    return base64.b64encode(zlib.compress(counts.encode(errors="surrogateescape"), 9)).decode()


def unpack_counts(packed: str) -> str:
    try:
        return zlib.decompress(base64.b64decode(packed)).decode(errors="surrogateescape") if packed else ""
    except (binascii.Error, zlib.error) as error:
        raise HotpaveError(f"the recipe's 'pgo' counts are damaged: {error}") from error
