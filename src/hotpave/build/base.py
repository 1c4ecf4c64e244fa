"""From each captured file to its base: inlined by LLVM's PGO, also across files, but not yet vectorized."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from hotpave.analysis.secrecy import mark_secrets
from hotpave.build import assumptions, importing
from hotpave.build.counts import Counts
from hotpave.build.inline_functions import make_private, needing_copies
from hotpave.build.inlining import defer_inlining, keep_long_calls_apart, resume_inlining
from hotpave.ir import Function, Module
from hotpave.ir.marks import KEEP
from hotpave.model.program import File, Program
from hotpave.model.progress import Progress
from hotpave.rewrite.error_number import keep_libm_calls_guarded
from hotpave.rewrite.floats import lower_multiply_adds
from hotpave.toolchain.compile import demangle, optimize
from hotpave.toolchain.parallel import for_each_file
from hotpave.toolchain.steps import optimized, rewritten, size_of

SIMPLIFY = "thinlto-pre-link<O3>"
# The targets of indirect calls in other files are only at hand once they are imported.
_AFTER_IMPORT = (f"pgo-icall-prom,{SIMPLIFY}", "-icp-lto")

Modules = dict[str, Path]
"""The bitcode of each file that is taken, by the file's name."""


def each_file(program: Program, step: Callable[[File], Path], progress: Progress) -> dict[str, Path]:
    files = list(program.taken.values())
    made = for_each_file(step, files, lambda file: size_of(file.bitcode), progress)
    return {file.name: path for file, path in zip(files, made, strict=True)}


def prepare(
    bitcode: bytes,
    keep: Collection[str] = (),
    private: Sequence[str] = (),
    name: str = "",
    has_fast_math: bool = True,
    preemptible: Collection[str] = (),
    *,
    may_unwind: bool = False,
) -> bytes:
    """Records what must hold of each function while it is still as its source has it.

    `keep`, `private` and `preemptible` are symbols: the functions to leave alone, the inline functions not to
    share, and the functions that the loader may replace.
    """
    module = Module.parse(bitcode)
    if any(function.intrinsic.startswith("coro.") for function in module.functions):
        # The pre-link pipeline would leave coroutines whole, and no code can be generated for them so.
        module = Module.parse(optimize(bitcode, "coro-early,cgscc(coro-split),coro-cleanup"))
    if name:
        module.set_source_name(name)
    module.run_passes("name-anon-globals,function(sroa<preserve-cfg>)")
    for function in filter(None, map(module.find_function, keep)):
        _keep(function)
    if may_unwind:
        assumptions.allow_unwinding(module)
    assumptions.allow_interposition(module, preemptible)
    make_private(module, private)
    lower_multiply_adds(module, inlined=False, has_flags=has_fast_math)
    keep_libm_calls_guarded(module)
    defer_inlining(module)
    return module.bitcode()


def with_secrets(prepared: bytes) -> bytes:
    """The last part of preparing, which the counting does not need."""
    module = Module.parse(prepared)
    mark_secrets(module)
    return module.bitcode()


def preparer(program: Program, keep: Collection[str]) -> Callable[[File], Path]:
    """What prepares each file of a program. `keep` has functions as a user may name them."""
    private, preemptible = needing_copies(program), assumptions.preemptible(program)
    may_unwind = assumptions.handles_exceptions(program)
    symbols = spelled({name for survey in program.surveys for name in survey.functions} if keep else ())
    kept = {symbol for symbol, names in symbols.items() if not names.isdisjoint(keep)}

    def prepare_file(file: File) -> Path:
        assert file.bitcode and file.survey
        own, copies, name = sorted(kept & file.survey.functions.keys()), private[file.name], source_name(file)
        # Clang itself inlines them within their file.
        exported = [] if file.is_by_clang else preemptible[file.name]
        inputs = ("prepare", " ".join(own), " ".join(copies), name, " ".join(exported), str(may_unwind))
        return rewritten(
            file.bitcode,
            partial(
                prepare,
                keep=own,
                private=copies,
                name=name,
                has_fast_math=file.survey.has_fast_math,
                preemptible=exported,
                may_unwind=may_unwind,
            ),
            *inputs,
        )

    return prepare_file


def source_name(file: File) -> str:
    """What LLVM knows a file by. It names the file's statics in the counts, and gives them the file's suffix."""
    is_plain = re.fullmatch(r"[\w./+-]+", file.name, re.ASCII) and re.sub(r"\W", "_", file.name) == file.tag
    return file.name if is_plain else file.tag


def make_base(prepared: bytes) -> bytes:
    """The base of a file by itself, without counts."""
    module = Module.parse(optimize(with_secrets(prepared), SIMPLIFY))
    lower_multiply_adds(module, inlined=True)
    return optimize(keep_long_calls_apart(module).bitcode(), SIMPLIFY)


def make_bases(program: Program, keep: Collection[str], counts: Counts, progress: Progress) -> Modules:
    imported = simplify_and_import(program, keep, counts, progress, parts_long_calls=True)
    definers = Counter(name for survey in program.surveys for name in survey.functions)

    def inline(file: File) -> Path:
        assert file.survey
        unseen = file.survey.functions.keys() - file.survey.words_in_assembly
        namesakes, suffix = sorted(name for name in unseen if definers[name] > 1), file.suffix

        def before_inlining(bitcode: bytes) -> bytes:
            module = Module.parse(bitcode)
            importing.release(module)
            # Recipes, the tuner and layout know functions by their symbols.
            for function in filter(None, map(module.find_function, namesakes)):
                if function.is_local:
                    function.name += suffix
            return keep_long_calls_apart(module).bitcode()

        return optimized(
            rewritten(imported[file.name], before_inlining, "inline", *namesakes), *_AFTER_IMPORT
        )

    progress.step("Inlining")
    return each_file(program, inline, progress)


def simplify_and_import(
    program: Program, keep: Collection[str], counts: Counts, progress: Progress, *, parts_long_calls: bool
) -> Modules:
    """Each file is simplified alone, as its flags say, before any code crosses files."""
    prepare_file, switches_stacks = preparer(program, keep), importing.may_switch_stacks(program)
    preemptible = assumptions.preemptible(program)

    def simplify(file: File) -> Path:
        assert file.survey
        has_assembly, has_fast_math = bool(file.survey.words_in_assembly), file.survey.has_fast_math

        def for_import(bitcode: bytes) -> bytes:
            module = Module.parse(bitcode)
            lower_multiply_adds(module, inlined=True, has_flags=has_fast_math)
            keep_libm_calls_guarded(module)
            resume_inlining(module, but_long_calls=parts_long_calls)
            importing.hold_back(
                module, preemptible[file.name], has_assembly=has_assembly, switches_stacks=switches_stacks
            )
            return importing.with_summary(module.bitcode())

        simplified = counts.optimized(rewritten(prepare_file(file), with_secrets, "secrets"), SIMPLIFY)
        inputs = ("for import", str(parts_long_calls), str(switches_stacks), *preemptible[file.name])
        return rewritten(simplified, for_import, *inputs)

    return importing.import_across(program, each_file(program, simplify, progress), progress)


def spelled(symbols: Iterable[str]) -> Mapping[str, set[str]]:
    """The names that a user may call each function by. Linking gives same-named statics a suffix."""
    symbols = list(symbols)
    stems = [symbol.partition(".")[0] for symbol in symbols]
    return {
        symbol: {symbol, stem, plain, plain.partition("(")[0]}
        for symbol, stem, plain in zip(symbols, stems, demangle(stems), strict=True)
    }


def spellings(functions: Iterable[Function]) -> dict[Function, set[str]]:
    functions = list(functions)
    names = spelled(function.name for function in functions)
    return {function: names[function.name] for function in functions}


def _keep(function: Function) -> None:
    function.attributes.add(KEEP, "")
    # Inlined into a hot caller, its code would be transformed there.
    function.attributes.remove("alwaysinline")
    function.attributes.add("noinline")
    for call in function.callers:
        call.attributes.remove("alwaysinline")
