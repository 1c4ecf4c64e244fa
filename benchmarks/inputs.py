"""Makes a workload's input files and fills them into its command."""

import inspect
import shlex
from collections.abc import Iterable
from pathlib import Path

from benchmarks import cache
from benchmarks.program import Argument, Encoded, Generated
from benchmarks.shell import run


def command(template: str, arguments: Iterable[Argument], encoder: Path | None) -> str:
    """The command with only `{bin}` and `{out}` left open. `encoder` makes the `Encoded` inputs."""
    return template.replace("{input}", shlex.join(str(_made(argument, encoder)) for argument in arguments))


def fill(command: str, binary: Path, out: Path) -> str:
    return command.replace("{bin}", shlex.quote(str(binary))).replace("{out}", shlex.quote(str(out)))


def within(tree: Path, command: str) -> str:
    return f"cd {shlex.quote(str(tree))} && {command}"


def _made(argument: Argument, encoder: Path | None) -> Path | str:
    """A file's name follows from its content, so a changed input changes the command too."""
    folder = cache.root() / "inputs"
    match argument:
        case Generated(generator, seed, size):
            name = f"{generator.__name__}-{seed}-{size}-{cache.key(inspect.getsource(generator))}"
            return cache.cached(folder / name, lambda file: file.write_bytes(generator(seed, size)))
        case Encoded(template, source, suffix):
            encode = fill(command(template, [source], encoder), encoder, folder)
            path = folder / f"encoded-{cache.key(encode)}{suffix}"
            return cache.cached(path, lambda file: file.write_bytes(run("sh", "-c", encode)))
        case Path():
            path = folder / f"{cache.key(argument.read_bytes())}-{argument.name}"
            return cache.cached(path, lambda file: file.write_bytes(argument.read_bytes()))
    return argument
