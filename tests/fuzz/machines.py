"""Builds a program in the ordinary way and runs it, for this machine or for AArch64 under qemu."""

import os
import platform
import resource
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

from hotpave.toolchain import clang, find, locate
from hotpave.toolchain import compile as compiling
from hotpave.toolchain.tools import attempt
from support.machines import CROSS_ROOT

HERE = Path(__file__).parent
INPUTS = ("1", "2", "3", "4")
_RUN_SECONDS, _EMULATED_SECONDS = 1, 20
_TAGGED_INPUT, PRELOADED_INPUT = "3", "4"


def _aim_hotpave_at(name):
    """hotpave builds only for the machine that it runs on, so for the rest of this process that is another."""
    locate.Toolchain.clang_flags = (f"--target={name}-linux-gnu",)
    compiling.platform = SimpleNamespace(machine=lambda: name)
    compiling.BRANCH_PROTECTION = "-mbranch-protection=standard"


class Machine:
    def __init__(self, name, folder):
        self.name, self.folder, self.is_emulated = name, folder, name != platform.machine()
        self._link_lines = {}
        if self.is_emulated:
            _aim_hotpave_at(name)

    def clang(self, *arguments):
        return clang("-w", "-Qunused-arguments", *arguments, cwd=self.folder)

    def _fixed(self, file, suffix, *flags):
        """A C file of the campaign's own, compiled once."""
        output = self.folder / (file + suffix)
        if not output.exists():
            common = ("-O2", "-fno-strict-aliasing", "-fexceptions", "-fuse-ld=lld")
            self.clang(*common, HERE / file, *flags, "-o", output)
        return output

    def _libraries(self, case):
        """The words that follow the program's own objects in its link."""
        if case.is_library:
            return ["-shared", "-nodefaultlibs", "-lm", "-lc"]
        harness = [str(self._fixed(case.harness, ".o", "-c"))] if case.harness else []
        is_cxx = any(file.is_cxx for file in case.files)
        return [*harness, *["-lstdc++"] * is_cxx, "-pthread", "-lm"]

    def build(self, case, name, *last):
        """Each file with its own flags and then `last`, and no link-time optimization. Gives the objects too."""
        objects = [f"{name}.{file.name}.o" for file in case.files]
        for file, output in zip(case.files, objects, strict=True):
            (self.folder / file.name).write_text(file.text)
            self.clang(*file.flags, *last, "-c", file.name, "-o", output)
        self.clang("-fuse-ld=lld", *objects, *self._libraries(case), "-o", name)
        return self.folder / name, [self.folder / each for each in objects]

    def link_line(self, case):
        """What clang gives the linker before the program's objects, and after them."""
        libraries = tuple(self._libraries(case))
        if libraries not in self._link_lines:
            said = attempt(
                "clang", *find().clang_flags, "-###", "-fuse-ld=lld", os.devnull, *libraries
            ).stderr
            words = [
                word
                for word in shlex.split(said.decode().splitlines()[-1])[1:]
                if word not in ("-o", "a.out")
            ]
            self._link_lines[libraries] = (
                words[: words.index(os.devnull)],
                words[words.index(os.devnull) + 1 :],
            )
        return self._link_lines[libraries]

    def run(self, case, binary, argument):
        """What it prints, and its exit status."""
        command, variables = [binary, argument], {}
        if case.is_library:
            command = [self._fixed(case.harness, ".host", "-ldl", "-lm"), argument, binary]
        if case.preloads and argument == PRELOADED_INPUT:
            variables["LD_PRELOAD"] = str(
                self._fixed("preloaded.c", ".so", "-shared", "-fPIC", "-fno-builtin")
            )
        if self.name == "aarch64" and argument == _TAGGED_INPUT:
            variables["GLIBC_TUNABLES"] = "glibc.mem.tagging=3"
        if self.is_emulated:
            settings = [word for each in variables.items() for word in ("-E", "=".join(each))]
            # Its own way of signing pointers is far quicker than the architecture's.
            emulator = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", CROSS_ROOT]
            command, variables = [*emulator, *settings, *command], {}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
            # CPU time, unlike the clock, means the same on a busy machine.
            seconds = _EMULATED_SECONDS if self.is_emulated else _RUN_SECONDS
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds))
            return process.stdout.read(), process.wait()
