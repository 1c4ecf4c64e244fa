"""Starts the tools that build and run programs for Hexagon v67: LLVM's, zig for the C library, and qemu."""

import importlib.util
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hotpave.model.errors import HotpaveError, ToolError, last_lines
from hotpave.schedule.targets.hexagon import qemu_trace
from hotpave.toolchain.tools import run

TARGET = "hexagon-linux-musl"
CPU = "-mcpu=hexagonv67"
CLANG_FLAGS = (
    "--no-default-config",
    f"--target={TARGET}",
    CPU,
    "-O3",
    "-fomit-frame-pointer",
    "-nostdlibinc",
)
# Addresses are absolute. These come after the user's flags, which cannot change them.
STATIC_FLAGS = ("-fno-pic", "-G0", "-Qunused-arguments")
LLC_FLAGS: tuple[str, ...] = ("-O3", CPU, "-relocation-model=static", "-hexagon-small-data-threshold=0")
# In a `:mem_noshuf` packet, qemu 7.2 can give the load the bytes from before the store. LLVM is told to
# make none, and the C library is built for a processor that has none.
LLC_FLAGS += ("-slot1-store-slot0-load=false",)
LIBRARY_CPU = "-mcpu=hexagonv62"
MC_FLAGS = ("-triple=hexagon", CPU, "-mattr=+hvxv67")
HEADER_FOLDERS = (TARGET, "generic-musl", "hexagon-linux-any", "any-linux-any")
ELF_FLAGS_AT, V67 = 36, 0x67


@dataclass(frozen=True)
class Flags:
    """The user's flags, by the tool that takes them."""

    clang: tuple[str, ...] = ()
    llc: tuple[str, ...] = ()
    link: tuple[str, ...] = ()

    @staticmethod
    def parse(text: str) -> "Flags":
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise HotpaveError(f"--cflags: {error}") from None
        before = dict(enumerate(words, 1))
        after = [(before.get(index), word) for index, word in enumerate(words)]
        link = [word for last, word in after if word.startswith(("-l", "-L", "-Wl,")) or last in ("-l", "-L")]
        return Flags(tuple(words), tuple(word for last, word in after if last == "-mllvm"), tuple(link))

    @property
    def freestanding(self) -> bool:
        return "-nostdlib" in self.clang


def zig_folder() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if not (spec and spec.origin):
        raise HotpaveError(
            "the C library for Hexagon comes from the package ziglang: pip install 'hotpave[hexagon]'"
        )
    return Path(spec.origin).parent


def find_qemu() -> str:
    if qemu := shutil.which("qemu-hexagon") or shutil.which("qemu-hexagon-static"):
        return qemu
    raise HotpaveError("qemu-hexagon was not found. On Debian and Ubuntu it is in the package qemu-user.")


def compile_sources(sources: Sequence[Path], flags: Flags, scratch: Path) -> bytes:
    """One module of bitcode. Each file is optimized alone, as a compiler would."""
    folders = (
        [] if flags.freestanding else [zig_folder() / "lib/libc/include" / name for name in HEADER_FOLDERS]
    )
    headers = [word for folder in folders for word in ("-idirafter", folder)]
    modules = [scratch / f"{number}.bc" for number in range(len(sources))]
    for source, module in zip(sources, modules, strict=True):
        options = (*CLANG_FLAGS, *flags.clang, *STATIC_FLAGS, *headers, "-c", "-emit-llvm", "-o", module)
        try:
            run("clang", *options, "--", source)
        except ToolError as error:
            raise HotpaveError(f"{source} does not compile: {error}") from None
    return run("llvm-link", *modules, "-o", "-")


def llc(content: bytes, flags: Flags, *options: str) -> bytes:
    return run("llc", *LLC_FLAGS, *flags.llc, *options, "-o", "-", stdin=content)


def assemble(assembly: bytes) -> bytes:
    """Unlike llc, llvm-mc refuses a packet that the processor cannot issue."""
    return run("llvm-mc", *MC_FLAGS, "-filetype=obj", "-o", "-", stdin=assembly)


def link(code: bytes, flags: Flags, output: Path) -> None:
    source = output.with_suffix(".o")
    source.write_bytes(code)
    if flags.freestanding:
        options = [part for word in flags.link for part in word.removeprefix("-Wl,").split(",")]
        run("ld.lld", "-static", source, *options, "-o", output)
    else:
        zig = [str(zig_folder() / "zig"), "cc", "-target", TARGET, LIBRARY_CPU, "-O2", "-static"]
        done = subprocess.run([*zig, source, *flags.link, "-o", output], capture_output=True)
        if done.returncode:
            raise ToolError(f"the program does not link:{last_lines(done.stderr)}")
    # zig may stamp its library with a later processor, which qemu 7 then refuses.
    with output.open("r+b") as file:
        file.seek(ELF_FLAGS_AT)
        file.write(V67.to_bytes(4, "little"))


def tracing_script(program: Path, traces: Path) -> str:
    """A shell script that runs the program under qemu, and leaves its counts in `traces`."""
    words = (sys.executable, "-I", "-S", qemu_trace.__file__, traces, find_qemu(), program)
    return f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n'
