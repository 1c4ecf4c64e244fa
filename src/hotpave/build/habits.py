"""What a program may ask of the C library, in its own code or in the machine code that it is linked with."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from hotpave import toolchain
from hotpave.capture import elf
from hotpave.ir import Module
from hotpave.model.program import ADDED, Program
from hotpave.toolchain.link import link
from hotpave.toolchain.symbols import symbols_of

# These do nothing to the process that their caller has not asked for.
_SYSTEM_FILE = re.compile(
    r"(lib(c|m|mvec|dl|rt|util|pthread|gcc|stdc\+\+|c\+\+|c\+\+abi|unwind|atomic|g?omp|clang_rt)|ld)[-._].*|.*crt\w*\.o"
)
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38
_NUMBERS = {
    "x86_64": {"prctl": 157, "seccomp": 317, "setrlimit": 160, "prlimit": 302, "brk": 12, "mlockall": 151},
    "aarch64": {"prctl": 167, "seccomp": 277, "setrlimit": 164, "prlimit": 261, "brk": 214, "mlockall": 230},
}


class Habits:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._numbers = _NUMBERS.get(program.triple.partition("-")[0], {})
        self.defined = {name for survey in program.surveys for name in survey.defines}
        needed = {name for survey in program.surveys for name in survey.needs}
        self.functions = needed | self.defined
        self._address_taken = {name for survey in program.surveys for name in survey.address_taken}
        self.foreign = _foreign_calls(program, sorted(needed - self.defined))

    def uses(self, *names: str) -> bool:
        return any(name in self.functions or name in self.foreign for name in names)

    def only_calls(self, name: str) -> bool:
        return name not in self._address_taken

    def arguments(self, name: str, position: int) -> set[int | None]:
        """What the program's own calls pass there. None stands for anything that is not a constant number."""
        numbers: set[int | None] = set() if self.only_calls(name) else {None}
        for file in self._program.files:
            if file.bitcode and file.survey and name in file.survey.needs:
                function = Module.parse(file.bitcode.read_bytes()).find_function(name)
                passed = (
                    each
                    for call in (function.callers if function else ())
                    for each in call.arguments[position:][:1]
                )
                numbers |= {0 if str(each) == "ptr null" else each.integer for each in passed}
        return numbers

    def may_pass(self, name: str, position: int, test: Callable[[int], object]) -> bool:
        return name in self.foreign or any(
            each is None or test(each) for each in self.arguments(name, position)
        )

    def may_call_kernel(self, *names: str) -> bool:
        """Through `syscall`."""
        return self.may_pass("syscall", 0, lambda number: number in map(self._numbers.get, names))

    @property
    def may_install_filter(self) -> bool:
        """A seccomp filter may kill the program for any system call that it did not make before."""
        return (
            self.uses("seccomp_load")
            or self.may_pass("prctl", 0, lambda option: option in (_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS))
            or self.may_call_kernel("prctl", "seccomp")
        )


def _foreign_calls(program: Program, wanted: list[str]) -> set[str]:
    """The undefined symbols of the objects, archives and shared libraries in its link, but for the system's."""
    with tempfile.TemporaryDirectory() as scratch:
        # An object that only names what the program wants makes the linker choose the same archives.
        stub, source = (
            Path(scratch, "wanted.o"),
            "".join(f'.globl "{name.lstrip(chr(1))}"\n' for name in wanted),
        )
        toolchain.clang("-c", "-x", "assembler", "-", "-o", stub, stdin=source.encode(errors="replace"))
        lenient = ("--noinhibit-exec", "--no-fatal-warnings", "--unresolved-symbols=ignore-all")
        objects = {file.name: list[Path]() for file in program.files if file.survey} | {ADDED: [stub]}
        traced = link(program, objects, Path(scratch, "output"), ["--trace", *lenient]).splitlines()
    files = {program.link.folder / re.sub(r"\([^/]*\)$", "", line) for line in traced}
    symbols = set[str]()
    for file in (
        each
        for each in files
        if each.is_file() and each.name != "wanted.o" and not _SYSTEM_FILE.fullmatch(each.name)
    ):
        table = ["--dynamic"] if elf.inspect(file) else []
        symbols.update(name.partition("@")[0] for name in symbols_of(file, *table).needed)
    return symbols
