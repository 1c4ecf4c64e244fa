"""Schedules random programs, every function of them:  python -m benchmarks.hexagon.csmith FIRST LAST"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks import shell
from hotpave.model.errors import HotpaveError
from hotpave.schedule.command import schedule
from hotpave.schedule.model import Request

CFLAGS = "-w -I/usr/include/csmith"
# Without inlining and unrolling, more of a program's loops and branches are left for the scheduler.
LEVELS = ("-O3", "-O1 -fno-inline", "-Os", "-O2 -fno-inline -fno-unroll-loops -g")
SHAPE = ("--max-funcs", "4", "--max-block-size", "3", "--max-array-dim", "2", "--no-packed-struct")


def check(seed: int, folder: Path) -> str:
    source, plain = folder / "random.c", folder / "plain"
    shell.run("csmith", "--seed", str(seed), *SHAPE, "--output", source, cwd=folder)
    request = Request(sources=(source,), output=plain, cflags=f"{CFLAGS} {LEVELS[seed % len(LEVELS)]}")
    schedule(request.model_copy(update={"scheduler": "llvm"}))
    try:
        subprocess.run(["qemu-hexagon", plain], capture_output=True, timeout=2, check=True)
    except subprocess.SubprocessError:
        return "skipped: LLVM's build does not end well"
    forced = {"output": folder / "fast", "train": ("{bin}",), "force": True, "effort": 0.1}
    result = schedule(request.model_copy(update=forced))
    return f"same output, {sum(each.kept == 'selective' for each in result.functions)} functions"


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares scheduled Csmith programs with LLVM's builds.")
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    arguments, failures = parser.parse_args(), 0
    for seed in range(arguments.first, arguments.last + 1):
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(seed, check(seed, Path(folder)), flush=True)
            except HotpaveError as error:
                failures += 1
                print(seed, "FAILED:", error, flush=True)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
