"""Shows how hotpave's own time and memory grow with the program, on many copies of Lua that all run."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks import sources
from benchmarks.corpus import PROGRAMS
from benchmarks.optimize import HOTPAVE_COMMAND

LUA = next(program for program in PROGRAMS if program.name == "lua")
_TRAIN = "{bin} -e 'local t = {} for i = 1, 200000 do t[i % 99 + 1] = i * i .. i end print(#t)'"

# One file holds a whole interpreter, with every name private to it but that of its `main`.
_COPY = """
#define LUA_USE_POSIX
#define LUA_CORE
#define LUA_LIB
#include "lprefix.h"
#include "luaconf.h"
#undef LUA_API
#undef LUAI_FUNC
#undef LUAI_DDEC
#undef LUAI_DDEF
#define LUA_API static
#define LUAI_FUNC static
#define LUAI_DDEC(declaration) static declaration;
#define LUAI_DDEF static
#define lua_ident lua_ident_{number}
#define main main_{number}
"""


def write_program(folder: Path, copies: int) -> list[str]:
    tree = sources.folder(LUA)
    includes = "".join(f'#include "{tree / name}"\n' for name in sources.files(LUA, tree))
    files = {f"lua{number}.c": _COPY.format(number=number) + includes for number in range(copies)}
    declarations = "".join(f"int main_{number}(int, char **);\n" for number in range(copies))
    calls = " | ".join(f"main_{number}(argc, argv)" for number in range(copies))
    files["main.c"] = f"{declarations}int main(int argc, char **argv) {{ return {calls}; }}\n"
    for name, text in files.items():
        (folder / name).write_text(text)
    return [*files, f"--cflags=-w -I{tree / 'src'} -lm"]


def measure(copies: int) -> tuple[float, int]:
    """CPU seconds and peak MiB of a run that takes every profile but has no time to tune."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [HOTPAVE_COMMAND, "optimize", *write_program(folder, copies), "--train", _TRAIN]
        environment = os.environ | {"HOTPAVE_CACHE": str(folder / "cache")}
        with subprocess.Popen(
            [*command, "--budget", "0.01", "-o", "fast"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"hotpave failed on {copies} copies")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", nargs="*", type=int, default=[1, 3, 10])
    for copies in parser.parse_args().copies:
        seconds, memory = measure(copies)
        print(
            f"{copies} x Lua: {seconds:.0f} s of CPU, {seconds / copies:.1f} s a copy, {memory} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
