"""What a program's merged module says about how it was built.

The text of the module is searched rather than walked, which is many times faster from Python.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from hotpave import toolchain

_SANITIZER = re.compile(rb"^(?:attributes #.* sanitize_|declare .*@(?:__ubsan_handle|llvm\.ubsantrap))", re.M)
_INLINE_ASSEMBLY = re.compile(rb' asm (?:\w+ )*"([^"]*)"')


@dataclass(frozen=True)
class Survey:
    triple: str
    sanitized: bool
    unoptimized: bool
    """Whether every file was compiled with -O0."""
    full_debug_information: bool
    words_in_assembly: frozenset[bytes]


def survey(bitcode: Path) -> Survey:
    text = toolchain.run("opt", "-S", "-disable-verify", bitcode)
    triple = re.search(rb'^target triple = "(.*)"', text, re.M)
    units = re.findall(rb"distinct !DICompileUnit\(.*", text)
    assembly = re.sub(rb"\\..|\$\$", b" ", b" ".join(_INLINE_ASSEMBLY.findall(text)))
    return Survey(
        triple=triple[1].decode() if triple else "",
        sanitized=bool(_SANITIZER.search(text)),
        unoptimized=b"DISPFlagOptimized" not in text and b" optnone " in text,
        full_debug_information=any(b"emissionKind: FullDebug" in unit for unit in units),
        words_in_assembly=frozenset(re.findall(rb"[A-Za-z_]\w*", assembly)),
    )
