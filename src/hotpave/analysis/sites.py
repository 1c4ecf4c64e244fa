"""Sites name the base's instructions in profiles and recipes. The fingerprint says whether they still do."""

import hashlib
import re
from collections import defaultdict

from hotpave.ir import Function, Instruction, Module
from hotpave.ir.marks import SECRET
from hotpave.model.program import plain_name

_WITH_SITE = frozenset(
    (
        "load",
        "store",
        "call",
        "select",
        "phi",
        "udiv",
        "sdiv",
        "urem",
        "srem",
        "br",
        "switch",
        "indirectbr",
        "invoke",
    )
)
# What changes in a function's text when only other functions, or only comments, were edited.
_INCIDENTAL = re.compile(
    rf'^\s*#dbg_.*\n|,? ![\w.]+ !\d+|[!#]\d+| "{SECRET}"|\s*;.*|(?<=@)(?P<name>[\w.$]+?)\.\d+\b',
    re.MULTILINE,
)
_DEFINITION = re.compile(r"^(?:;.*\n)*define .*\n(?:.*\n)*?}", re.MULTILINE)


def name_blocks(function: Function) -> None:
    """Gives every block a name, since edge counts go by these names."""
    for index, block in enumerate(function.blocks):
        if not block.name:
            block.name = f"bb{index}"


def assign_sites(function: Function) -> None:
    """Numbers the instructions from 1 and gives every block a name."""
    name_blocks(function)
    for number, instruction in enumerate((i for i in function.instructions if i.opcode in _WITH_SITE), 1):
        instruction.site = number


def remove_sites(function: Function) -> None:
    for instruction in function.instructions:
        instruction.site = None


def by_site(function: Function) -> dict[int, list[Instruction]]:
    """Each site's instructions: one in the base, any number once code has been copied or deleted."""
    found = defaultdict(list)
    for instruction in function.instructions:
        if site := instruction.site:
            found[site].append(instruction)
    return dict(found)


def fingerprint(function: Function) -> str:
    return _digest(str(function))


def fingerprints(module: Module) -> dict[str, str]:
    """The fingerprint of every definition. LLVM takes as long to print one function as to number the whole module."""
    texts = _DEFINITION.findall(str(module))
    return {function.name: _digest(text) for function, text in zip(module.definitions, texts, strict=True)}


def _digest(text: str) -> str:
    text = _INCIDENTAL.sub(lambda match: match["name"] or "", plain_name(text))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
