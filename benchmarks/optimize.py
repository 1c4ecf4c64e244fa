"""Runs `hotpave optimize` on a program as a user would, and measures what that costs."""

import json
import os
import subprocess
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks import peers, sources
from benchmarks.program import Program
from benchmarks.results import Optimization
from hotpave.build.options import OPTIONS
from hotpave.model.errors import HotpaveError
from hotpave.model.recipe import LEVELS
from hotpave.model.result import Result

HOTPAVE_COMMAND = Path(sysconfig.get_path("scripts")) / "hotpave"


def arguments(program: Program) -> list[str]:
    """What names the program and its training to hotpave, in the program's source folder."""
    if program.make:
        build = " && ".join(filter(None, [program.configure, program.make]))
        words = ["--build", build, "--binary", program.binary]
    else:
        words = [*sources.files(program, sources.folder(program)), f"--cflags={program.cflags}"]
    for command in peers.training_commands(program):
        words += ["--train", command]
    return words


def gains(result: Result) -> dict[str, float]:
    if result.written != "hotpave":
        return {}
    saved: dict[str, float] = defaultdict(float)
    for function in (each for each in result.functions if each.saved):
        names = ("cpu-clone" if name in LEVELS else name for name in function.changes if name not in OPTIONS)
        saved[" + ".join(dict.fromkeys(names)) or "LLVM options"] += function.saved.estimate
    if result.layout and (speedup := result.layout.stages[result.layout.kept].speedup):
        saved["layout"] = 1 - 1 / speedup.estimate
    if result.huge_pages and result.huge_pages.kept:
        saved["huge-pages"] = 1 - 1 / result.huge_pages.speedup.estimate
    return dict(sorted(saved.items(), key=lambda item: -item[1]))


def optimize(program: Program, output: Path, options: Sequence[str]) -> Optimization:
    command = [HOTPAVE_COMMAND, "optimize", *arguments(program), *options, "--json", "-o", output]
    with tempfile.TemporaryDirectory(prefix="optimize-") as scratch:
        tree = Path(scratch) / program.name
        sources.copy(sources.folder(program), tree)
        # An empty cache, so that hotpave's compile time is that of a first run, as clang's is.
        environment = os.environ | {"HOTPAVE_CACHE": str(Path(scratch) / ".cache")}
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=tree, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
    if status:
        raise HotpaveError(f"hotpave optimize ended with status {os.waitstatus_to_exitcode(status)}")
    output.with_name("hotpave.json").write_bytes(printed)
    report = json.loads(printed)
    return Optimization(
        options=list(options),
        applied=report["applied"],
        gains=gains(Result.model_validate(report)),
        written=report["written"],
        seconds=report["seconds"],
        wall_seconds=wall_seconds,
        peak_bytes=usage.ru_maxrss * 1024,
        clang_seconds=peers.compile_seconds(program),
    )
