"""Takes one source file through layout's own steps, for this machine or for AArch64 under qemu."""

import platform
import subprocess
from functools import cache, cached_property
from pathlib import Path

import pytest

from hotpave.layout.codegen import Code, carry_out
from hotpave.layout.legality import function_obstacle
from hotpave.layout.paths import Probes
from hotpave.layout.plan import plan
from hotpave.layout.targets import target_of
from hotpave.profile.counter_file import CounterFile
from hotpave.toolchain import clang, run
from hotpave.toolchain.compile import PROBES, RUNTIME, as_file, c_string, generate_code
from support.tools import lacking, need

MACHINES = list(dict.fromkeys([platform.machine(), "aarch64"]))
on_each_machine = pytest.mark.parametrize("machine", MACHINES)
CROSS_ROOT = Path("/usr/aarch64-linux-gnu")


class Specimen:
    def __init__(self, folder, source, machine=MACHINES[0], *, flags=(), cxx=False, llc=()):
        self.folder, self.cxx, self.target = folder, cxx, target_of(machine)
        self.emulator = []
        if machine != platform.machine():
            if not (CROSS_ROOT / "include" / "c++").is_dir():
                lacking("the AArch64 cross libraries (libstdc++-dev-arm64-cross) are not installed")
            self.emulator = [need("qemu-aarch64"), "-L", CROSS_ROOT]
        bitcode = _bitcode(source, self.target.triple, "c++" if cxx else "c", tuple(flags))
        self.code = Code(as_file(bitcode, folder, ".bc"), ("-relocation-model=pic", *llc), self.target)

    def clang(self, *arguments, cxx=False):
        return clang(f"--target={self.target.triple}", *arguments, cxx=cxx)

    def link(self, name, *objects, flags=()):
        files = [as_file(each, self.folder) for each in objects]
        self.clang("-fuse-ld=lld", "-pthread", *files, *flags, "-o", self.folder / name, cxx=self.cxx)
        return self.folder / name

    def run(self, binary, *arguments):
        command = [*self.emulator, binary, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @cached_property
    def plain(self):
        return self.link("plain", generate_code(self.code.bitcode.read_bytes(), *self.code.llc_flags))

    def probed(self, name="probed", flags=()):
        """The binary, and a function that gives its profiles so far, by symbol, and starts them anew."""
        functions = [each for each in self.code.functions.values() if not function_obstacle(each)]
        probes = Probes(functions)
        probed = self.code.assemble(probes.insert(self.code.listing, functions, self.target))
        probes.note_sizes(functions, probed)
        counters = CounterFile(self.folder / f"{name}.counters", probes.words)
        defines = [f"-DHOTPAVE_PATH={c_string(counters.path)}", f"-DHOTPAVE_SLOTS={probes.slots}"]
        defines.append(f"-DHOTPAVE_BYTES={counters.path.stat().st_size}")
        runtime = [
            self.clang(
                "-O2",
                "-fPIC",
                "-fvisibility=hidden",
                *defines,
                f"-I{RUNTIME}",
                "-c",
                PROBES / file,
                "-o",
                "-",
            )
            for file in ("counters.c", "paths.c")
        ]

        def read():
            profiles, lost = probes.read(counters.words())
            assert not lost
            counters.clear()
            return {profile.function.symbol: profile for profile in profiles}

        return self.link(name, probed, *runtime, flags=flags), read

    def profiles(self, *arguments):
        binary, read = self.probed()
        assert self.run(binary, *arguments) == self.run(self.plain, *arguments)
        return read()

    def plans(self, *arguments):
        return plan(list(self.profiles(*arguments).values()), text_bytes=0)

    def laid_out(self, layouts, name="laid-out"):
        made = carry_out(self.code, layouts, self.folder)
        return self.link(name, made.object), made


def symbols(binary):
    """The address and size of each function."""
    lines = run("llvm-nm", "--defined-only", "--print-size", binary).decode().splitlines()
    return {
        name: (int(at, 16), int(size, 16)) for at, size, kind, name in map(str.split, lines) if kind in "tTW"
    }


@cache
def _bitcode(source, triple, language, flags):
    arguments = ("-O2", "-w", "-fPIC", *flags, "-c", "-emit-llvm", "-x", language, "-", "-o", "-")
    return clang(f"--target={triple}", *arguments, stdin=source.encode())
