"""Stands in for the compiler, the linker and the object tools while a build is captured.

Objects become unoptimized bitcode. Each link is recorded with all its inputs, and gives a quickly built
program, so that the build can run its own tools. This runs as a script, without hotpave on its path:

    standin.py SETTINGS ROLE ARGUMENTS...
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING or __package__:
    from hotpave.toolchain import flags
else:
    sys.path.append(str(Path(__file__).parent))
    import flags

BITCODE_MAGIC = b"BC\xc0\xde"
# lld keeps the names of values only while it saves temporary files, of which this is the smallest.
MERGE_ONLY = ["--lto-newpm-passes=verify", "--lto-emit-llvm", "--save-temps=resolution"]
# As GNU ld: a version script may name missing symbols, and __start_NAME keeps its section.
LIKE_GNU = ["--undefined-version", "-z", "nostart-stop-gc"]
QUICK = ["--lto-newpm-passes=default<O0>", "--lto-O0", "--lto-CGO0"]
OPTIMIZED = ["--lto-newpm-passes=default<O3>", "--lto-O3"]


class Settings(TypedDict):
    llvm: str
    folder: str
    """Holds the stand-ins and the recorded links."""
    first: list[str]
    last: list[str]
    """Flags before and after the build's own."""
    runnable: bool
    """Whether links have to give programs, or only merged bitcode."""


def quietly(options: list[str]) -> list[str]:
    return ["--start-no-unused-arguments", *options, "--end-no-unused-arguments"]


def attempt(command: list[str]) -> tuple[int, bytes]:
    # The descriptors of make's job server, and files such as /dev/fd/63, stay open.
    done = subprocess.run(command, stderr=subprocess.PIPE, close_fds=False)
    return done.returncode, done.stderr


def compile_or_link(settings: Settings, driver: str, arguments: list[str]) -> int:
    clang = [f"{settings['llvm']}/{driver}", *quietly(settings["first"])]
    if flags.is_feature_check(str(Path.cwd()), arguments):
        linker = quietly(["-fuse-ld=lld", "-Wl,--undefined-version"] if flags.makes_code(arguments) else [])
        return run_clang([*clang, *quietly(flags.LENIENT), *arguments, *linker])
    first, last = ["-O3", *flags.LENIENT], settings["last"]
    if flags.makes_code(arguments):
        if flags.debug_level([*arguments, *last]) == 1:
            Path(settings["folder"], "asked-for-lines").touch()
        first.append("-gline-tables-only")
        last = [*last, *flags.BITCODE, "-fuse-ld=lld", f"--ld-path={settings['folder']}/record-link"]
    else:
        # The GNU assembler may get the listing.
        first.append("-fno-addrsig")
    return run_clang([*clang, *quietly(first), *flags.without_overruled(arguments), *quietly(last)])


def run_clang(command: list[str]) -> int:
    status, complaints = attempt(command)
    if status and (unknown := flags.gcc_tuning(complaints.decode(errors="replace"))):
        status, complaints = attempt([argument for argument in command if argument not in unknown])
    sys.stderr.buffer.write(complaints)
    if lost := flags.lost_meaning(command, complaints.decode(errors="replace")):
        sys.stderr.buffer.write(f"error: clang would ignore GCC's {lost}\n".encode())
        return 1
    return status


def magic(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(4)
    except OSError:
        return b""


def split_output(arguments: list[str]) -> tuple[list[str], str]:
    """A linker's arguments without the output, and the output."""
    rest, output = list(arguments), "a.out"
    while "-o" in rest[:-1]:
        index = rest.index("-o")
        output = rest[index + 1]
        del rest[index : index + 2]
    return rest, output


def record_link(settings: Settings, arguments: list[str]) -> int:
    import shutil
    import tempfile

    if is_partial(arguments):
        return link_partially(settings, arguments)
    arguments, output = split_output([*LIKE_GNU, *arguments])
    # The build ID tells later which link made a file, even if that was copied or stripped.
    lld = [f"{settings['llvm']}/ld.lld", *arguments, "-o", output, "--build-id=sha1"]
    folder = Path(settings["folder"])
    record = Path(tempfile.mkdtemp(dir=folder / "links")) if (folder / "recording").exists() else None
    if record:
        lld.append(f"--reproduce={record}/inputs.tar")
    if settings["runnable"]:
        status, complaints = link_runnably(lld)
    else:
        status, complaints = attempt([*lld, *MERGE_ONLY, "-o", f"{record}/whole.bc"])
    sys.stderr.buffer.write(complaints)
    if record and not status:
        if Path(output).is_file():
            shutil.copyfile(output, record / "output")
        line = {"folder": str(Path.cwd()), "arguments": arguments, "output": output}
        (record / "line.json").write_text(json.dumps(line))
    return status


def link_runnably(lld: list[str]) -> tuple[int, bytes]:
    status, complaints = attempt([*lld, *QUICK, "--no-demangle", "--error-limit=0"])
    if not status:
        return status, complaints
    # Some programs link only once calls are inlined or dead code is gone, and a function that only
    # inline assembly calls has to be asked for.
    missing = re.findall(r"error: undefined (?:hidden )?symbol: (\w+)", complaints.decode(errors="replace"))
    return attempt([*lld, *OPTIMIZED, *(f"--undefined={name}" for name in missing)])


def is_partial(arguments: list[str]) -> bool:
    return any(argument in ("-r", "-i", "--relocatable") for argument in arguments)


def link_partially(settings: Settings, arguments: list[str]) -> int:
    """`ld -r` gives bitcode if all its inputs are; otherwise its result is final, so it is optimized now."""
    only_bitcode = {magic(argument) for argument in split_output(arguments)[0]} - {b""} == {BITCODE_MAGIC}
    status = subprocess.call(
        [f"{settings['llvm']}/ld.lld", *arguments, *(MERGE_ONLY if only_bitcode else OPTIMIZED)]
    )
    Path(f"{split_output(arguments)[1]}.resolution.txt").unlink(missing_ok=True)
    return status


def link_directly(settings: Settings, real: str, arguments: list[str]) -> int:
    inputs = {magic(argument) for argument in split_output(arguments)[0]}
    if inputs.isdisjoint((BITCODE_MAGIC, b"!<ar", b"!<th")):
        return subprocess.call([real, *arguments])
    return record_link(settings, arguments)


def edit_objects(settings: Settings, real: str, arguments: list[str]) -> int:
    """objcopy and strip work on machine code, so the objects that they are given become that first."""
    for path in arguments:
        if magic(path) == BITCODE_MAGIC:
            clang = [f"{settings['llvm']}/clang", "-w", "-O3", "-fPIC", "-c", "-x", "ir", path, "-o", path]
            if status := subprocess.call(clang):
                return status
    return subprocess.call([real, *arguments])


def main(settings_file: str, role: str, *given: str) -> int:
    settings: Settings = json.loads(Path(settings_file).read_bytes())
    arguments = flags.expand(list(given))
    if role == "record-link":
        return record_link(settings, arguments)
    if role == "ld":
        return link_directly(settings, arguments[0], arguments[1:])
    if role == "edit":
        return edit_objects(settings, arguments[0], arguments[1:])
    return compile_or_link(settings, role, arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
