"""Finds what the rest of the program needs to know of one file's IR.

The text of the module is searched rather than walked, which is many times faster from Python.
"""

import re
import zlib
from pathlib import Path, PurePath

from hotpave.ir import Function, Module
from hotpave.ir.debug import function_location
from hotpave.model.program import Survey
from hotpave.toolchain.steps import answer_about

_INLINE_ASSEMBLY = re.compile(r'(?<!^module) asm (?:\w+ )*"([^"]*)"', re.MULTILINE)
_STRICT_FLAG = re.compile(
    r'^!\d+ = !\{i32 1, (!"(?:wchar_size|min_enum_size|Code Model)", i32 \d+)\}', re.MULTILINE
)
_NUMBER = re.compile(r"[ (](-?\d{5,20})\b")
_INLINE_FUNCTION = re.compile(r"^define linkonce_odr [^@\n]*@([\w$]+).*\n((?:[^}\n].*\n|\n)*)", re.MULTILINE)
# Opcodes, comparisons, numbers and symbols. Types, attributes and metadata are numbered anew in each file.
_MEANING = re.compile(r"^  (?:%\S+ = )?(\w+(?:(?<=cmp) \w+)?)|(?<!align) (-?\d[\w.+-]*)|@(\w+)", re.MULTILINE)
_NAMED_LABEL = re.compile(r"(?:^|[;\n])\s*([A-Za-z_.][\w.$]*)\s*:")
_DEFINING = re.compile(r"\.(?:globl|global|set|equ|macro|weak|comm)\b")


def survey(bitcode: Path) -> Survey:
    return Survey.model_validate_json(
        answer_about(bitcode, lambda b: _survey(b).model_dump_json().encode(), "survey")
    )


def _survey(bitcode: bytes) -> Survey:
    module = Module.parse(bitcode)
    symbols = [each for each in module.globals if not each.name.startswith("llvm.") and each.name.isascii()]
    outside = {each for each in symbols if each.is_declaration or each.linkage == "available_externally"}
    functions = [each for each in module.definitions if each not in outside]
    places = {each.name: _place(each) for each in functions if each.linkage == "linkonce_odr"}
    module.strip_debug_information()
    text = str(module)
    templates = [_unescaped(each) for each in dict.fromkeys(_INLINE_ASSEMBLY.findall(text))]
    bodies = dict(_INLINE_FUNCTION.findall(text))
    return Survey(
        triple=module.triple,
        functions={each.name: each.linkage for each in functions},
        origins={name: f"{place}:{_meaning(bodies.get(name, ''))}" for name, place in places.items()},
        defines=frozenset(each.name for each in symbols if each not in outside and not each.is_local),
        needs=frozenset(each.name for each in outside),
        address_taken=frozenset(
            each.name for each in outside if isinstance(each, Function) and not _is_only_called(each)
        ),
        words_in_assembly=frozenset(re.findall(r"[A-Za-z_][\w.]*", " ".join([*templates, module.asm]))),
        has_constructors=any(map(module.find_variable, ("llvm.global_ctors", "llvm.global_dtors"))),
        has_fast_math=" contract " in text,
        abi=tuple(sorted(_STRICT_FLAG.findall(text))),
        constants=_large_constants(text),
        obstacle=_obstacle(module.asm, templates, {each.name for each in outside}),
    )


def _unescaped(template: str) -> str:
    return re.sub(r"\\(..)", lambda match: chr(int(match[1], 16)), template).replace("$$", " ")


def _is_only_called(function: Function) -> bool:
    return function.linkage == "external" and len(function.callers) == len(function.users)


def _place(function: Function) -> str:
    """Files reach one header by many paths."""
    place = function_location(function)
    return f"{PurePath(place.file).name if place else ''}:{place.line if place else 0}"


def _meaning(body: str) -> int:
    """Macros may give files different code from the same line."""
    return zlib.crc32(str(_MEANING.findall(body)).encode())


def _large_constants(text: str) -> frozenset[int]:
    """Each also as it reads after a change of width, since an `unsigned` may be watched as a `long`."""
    # Attributes, metadata and text hold numbers too, but none that the program computes with.
    code = re.sub(r'"[^"]*"', "", text.partition("\nattributes #")[0].partition("\n!")[0])
    numbers = set(map(int, _NUMBER.findall(code)))
    unsigned = {number + (1 << 32) for number in numbers if -1 << 31 <= number < 0}
    signed = {number - (1 << 32) for number in numbers if 1 << 31 <= number < 1 << 32}
    return frozenset(numbers | unsigned | signed)


def _obstacle(top_level: str, templates: list[str], needs: set[str]) -> str | None:
    """Why its assembly would not survive another compilation, in another place and with code copied."""
    if re.search(r"\.(incbin|include)\b", " ".join([top_level, *templates])):
        return "its assembly includes another file"
    exported = re.findall(r"[\w.$]+", " ".join(re.findall(r"\.(?:globl|global|weak)\b(.*)", top_level)))
    defined = {*_NAMED_LABEL.findall(top_level), *re.findall(r"\.(?:set|equ|lcomm)\s+([\w.$]+)", top_level)}
    if local := sorted(needs.intersection(defined).difference(exported)):
        return f"its code uses {local[0]}, which its assembly defines for this file alone"
    # What guards itself against being assembled twice may be copied.
    for template in (each for each in templates if not re.search(r"\.(ifndef|purgem)\b", each)):
        if label := _NAMED_LABEL.search(template):
            return f"its inline assembly defines the label {label[1]}, which cannot be copied"
        if _DEFINING.search(template):
            return "its inline assembly defines a symbol, which cannot be copied"
    return None
