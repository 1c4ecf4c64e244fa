"""Takes a program down the real road with passes forced, so that a test can run and read what they made."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from hotpave.model.progress import Progress
from hotpave.model.result import Result
from hotpave.model.settings import Settings
from hotpave.pipeline.optimize import optimize
from hotpave.toolchain import clang


@dataclass(frozen=True)
class Forced:
    result: Result
    binary: Path
    original: Path
    """Built by plain clang -O3."""
    dump: Path

    @property
    def applied(self):
        return self.result.applied

    def changes(self, function):
        """The names of the passes and levels that changed one function."""
        return next((each.changes for each in self.result.functions if each.name == function), ())

    def candidates(self, function):
        return next(each.candidates for each in self.result.functions if each.name == function)

    def ir(self, function, stage="late"):
        """The stage is "base", "early" or "late"."""
        return (self.dump / f"{function}.{stage}.ll").read_text()

    def assembly(self, function):
        return (self.dump / f"{function}.s").read_text("latin-1")

    def agrees(self, *arguments, stdin=b""):
        """Runs both binaries, asserts that they end well and print the same, and returns what they print."""
        ours, theirs = (
            subprocess.run([binary, *map(str, arguments)], input=stdin, capture_output=True, timeout=60)
            for binary in (self.binary, self.original)
        )
        assert theirs.returncode == 0, theirs.stderr
        assert (ours.returncode, ours.stdout) == (0, theirs.stdout), f"with the arguments {arguments}"
        return ours.stdout.decode()


def force(folder, source, passes, train="{bin}", *, cflags="", level=(), suffix=".c", **options):
    """`source` is the program's text, and `passes` is what `--force` takes."""
    file, binary, original, dump = (
        folder / name for name in (f"program{suffix}", "forced", "original", "dump")
    )
    file.write_text(source)
    options |= {"sources": [file], "cflags": cflags, "train": train, "force": passes, "level": level}
    result = optimize(Settings.of({**options, "output": binary, "dump": dump}), folder, Progress())
    clang("-O3", "-w", file, *cflags.split(), "-fuse-ld=lld", "-o", original, cxx=suffix != ".c")
    return Forced(result, binary, original, dump)
