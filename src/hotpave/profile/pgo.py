"""LLVM's own profile: an instrumented binary, and the counts that workloads leave with it."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hotpave import toolchain
from hotpave.capture.trees import remove
from hotpave.measure.runner import Runner, Workload
from hotpave.model.errors import HotpaveError, PassError, ToolError
from hotpave.model.program import ADDED, Binaries, Objects, Program
from hotpave.profile import pgo_values
from hotpave.toolchain.compile import as_file, c_string, runtime_object
from hotpave.toolchain.link import link
from hotpave.toolchain.steps import object_of, optimized

NO_COUNTS = ":ir\n"
SLOWDOWN = 5
HEAVIEST = 100
"""A workload that does next to nothing must not make start-up code look hot."""


def instrumented_object(program: Program, prepared: Path) -> Path:
    options = ("-pgo-kind=pgo-instr-gen-pipeline", "-runtime-counter-relocation", "-strip-debug")
    return object_of(optimized(prepared, "thinlto-pre-link<O3>", *options), *program.codegen_flags, level=1)


def link_instrumented(program: Program, objects: Objects, output: Path) -> None:
    """Links the binary for `collect`. It writes its counts next to `output`, so it has to stay there."""
    # In the binary rather than in the environment, which a workload may clear.
    folder = c_string(_counts_folder(output))
    runtime = runtime_object("pgo.c", {"HOTPAVE_FOLDER": folder, "HOTPAVE_ENTRIES": pgo_values.ENTRIES})
    arguments = ["--strip-debug", str(toolchain.find().profile_runtime), *pgo_values.WRAPPED]
    objects = {**objects, ADDED: [as_file(runtime, program.store)]}
    try:
        link(program, objects, output, arguments)
    except ToolError:
        if "--gc-sections" not in program.link.arguments:
            raise
        link(program, objects, output, [*arguments, *_collecting_counters(program)])


def _collecting_counters(program: Program) -> list[str]:
    """Counters keep their function, which may be dead and call what is defined nowhere. These let both go."""
    bounds = (re.fullmatch(r"__(?:start|stop)_(\w+)", name) for file in program.files for name in file.needs)
    kept = "".join(
        f"{name} : {{ KEEP(*({name})) }} " for name in sorted({each[1] for each in bounds if each})
    )
    script = as_file(f"OVERWRITE_SECTIONS {{ {kept}}}".encode(), program.store, ".lds")
    return ["-z", "start-stop-gc", f"--script={script}"]


def collect(
    runner: Runner, workloads: Sequence[Workload], instrumented: Binaries, scratch: Path
) -> dict[str, str]:
    """Each program's counts as llvm-profdata's text, with every training workload weighing about the same."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        runs = [
            _count(runner, workload, instrumented, Path(folder, str(number)))
            for number, workload in enumerate(workloads)
        ]
        training = [run for run, workload in zip(runs, workloads, strict=True) if not workload.held_out]
        totals = [max(1, sum(map(_total, run.values()))) for run in training]
        weights = [min(round(max(totals) / total), HEAVIEST) for total in totals]
        merged = {}
        for name in instrumented:
            pairs = zip(weights, training, strict=True)
            inputs = [f"--weighted-input={weight},{run[name]}" for weight, run in pairs if name in run]
            text = (
                toolchain.run("llvm-profdata", "merge", "--text", *inputs) if inputs else NO_COUNTS.encode()
            )
            merged[name] = text.decode(errors="surrogateescape")
    return merged


def _counts_folder(binary: Path) -> Path:
    return binary.absolute().with_name(f"{binary.name}.counts")


def _count(runner: Runner, workload: Workload, instrumented: Binaries, folder: Path) -> dict[str, Path]:
    """Runs a workload, and returns the profile of each program that it loaded."""
    for binary in instrumented.values():
        remove(_counts_folder(binary))
        _counts_folder(binary).mkdir()
        pgo_values.empty_table(_counts_folder(binary) / "values")
    if problem := runner.count(workload, {**workload.original, **instrumented}, slowdown=SLOWDOWN):
        raise PassError(
            f"while it was profiled, the workload `{workload.command}` {problem}. "
            "The program may rely on undefined behaviour."
        )
    folder.mkdir()
    profiles = {}
    for number, (name, binary) in enumerate(instrumented.items()):
        if raw := _raw_profiles(_counts_folder(binary)):
            profiles[name] = folder / f"{number}.proftext"
            text = toolchain.run("llvm-profdata", "merge", "--text", *raw)
            profiles[name].write_bytes(pgo_values.with_values(text, _counts_folder(binary) / "values"))
    if not profiles and instrumented.keys() == workload.original.keys():
        raise HotpaveError(
            f"the workload `{workload.command}` never ran or loaded {' or '.join(instrumented)}. "
            "Let it start the program as {bin}; with --build, the path of --binary works too."
        )
    return profiles


def _raw_profiles(folder: Path) -> list[Path]:
    """What runtime/probes/pgo.c left, made readable."""
    counts = sorted(folder.glob("counts-*"))
    for path in counts:
        with path.open("ab") as file:
            file.write((folder / "first" / "blank").read_bytes()[file.tell() :])
    return counts


def _total(profile: Path) -> int:
    summary = toolchain.run("llvm-profdata", "show", "--detailed-summary", profile)
    return int(summary.partition(b"Total count:")[2].split()[0])
