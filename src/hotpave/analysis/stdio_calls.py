"""The stream and conversion functions of glibc and libstdc++ that have a fast path in libcalls/c/."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hotpave.analysis.cpu import vector_bytes
from hotpave.analysis.library import GLIBC, OTHER, is_replaced, letter, library_of
from hotpave.analysis.texts import constant_text
from hotpave.ir import Call, Function

STREAMS, PRINTING, SCANNING, CLASSES = "streams.c", "printing.c", "scanning.c", "classes.c"
IOSTREAMS = "iostreams.c"
CLASS_TABLES = ("__ctype_b_loc", "__ctype_tolower_loc", "__ctype_toupper_loc")
"""The functions through which glibc gives out the tables of <ctype.h>."""


class FastPath(NamedTuple):
    file: str
    name: str
    """The name of the C function, without its "try_"."""
    signature: str
    cycles: int
    """Roughly what the library takes for a short call."""
    uses_stream: bool


def _paths() -> Iterator[FastPath]:
    for names, signature, cycles in (
        ("getc feof ferror", "ip", 10), ("putc ungetc", "iip", 12), ("getchar", "i", 10), ("putchar", "ii", 12),
        ("fwrite fread", "lpllp", 50), ("fread_chk", "lplllp", 50), ("fputs", "ipp", 60), ("puts", "ip", 70),
        ("fgets", "ppip", 70), ("fgets_chk", "pplip", 70), ("getline", "lppp", 70), ("getdelim", "lppip", 70),
    ):  # fmt: skip
        yield from (FastPath(STREAMS, name, signature, cycles, True) for name in names.split())
    for name, first in (
        ("printf", ""), ("printf_chk", "i"), ("fprintf", "p"), ("fprintf_chk", "pi"), ("sprintf", "p"),
        ("sprintf_chk", "pil"), ("snprintf", "pl"), ("snprintf_chk", "plil"),
        ("scanf", ""), ("fscanf", "p"), ("sscanf", "p"),
    ):  # fmt: skip
        file, uses_stream = SCANNING if "scanf" in name else PRINTING, not re.match("s[nps]", name)
        yield FastPath(file, name, f"i{first}p.", 300, uses_stream)
        yield FastPath(file, f"v{name}", f"i{first}pp", 300, uses_stream)
    for name, signature, cycles in (
        ("strtol", "lppi", 50), ("atol", "lp", 50), ("atoi", "ip", 50),
        ("strtod", "dpp", 250), ("strtof", "fpp", 250), ("atof", "dp", 250),
    ):  # fmt: skip
        yield FastPath(SCANNING, name, signature, cycles, False)
    classes = "upper lower alpha xdigit space print graph blank cntrl punct alnum"
    for name in ("tolower", "toupper", *(f"is{each}" for each in classes.split())):
        yield FastPath(CLASSES, name, "ii", 6, False)


def _cxx_paths() -> Iterator[tuple[str, FastPath]]:
    traits, istream = "IcSt11char_traitsIcE", "ERSt13basic_istreamIT_T0_E"
    into_string = f"{traits}SaIcE{istream}S7_RNSt7__cxx1112basic_stringIS4_S5_T1_EE"

    def inserters(codes: str) -> str:
        return " ".join(f"_ZNSo9_M_insertI{code}EERSoT_" for code in codes)

    def extractors(codes: str) -> str:
        return " ".join(f"_ZNSi10_M_extractI{code}EERSiRT_" for code in codes)

    for name, signature, cycles, symbols in (
        ("insert_text", "pppl", 50, f"_ZSt16__ostream_insert{traits}ERSt13basic_ostreamIT_T0_ES6_PKS3_l"),
        ("write", "pppl", 50, "_ZNSo5writeEPKcl"),
        ("put", "pp?", 25, "_ZNSo3putEc"),
        ("insert_int", "ppi", 120, "_ZNSolsEi"),
        ("insert_long", "ppl", 120, inserters("lx")),
        ("insert_size", "ppl", 120, inserters("my")),
        ("insert_double", "ppd", 700, inserters("d")),
        ("peek", "ip", 25, "_ZNSi4peekEv"),
        ("get", "ip", 25, "_ZNSi3getEv"),
        ("get_into", "ppp", 25, "_ZNSi3getERc"),
        ("read", "pppl", 50, "_ZNSi4readEPcl"),
        ("read_line", "ppp?", 80, f"_ZSt7getline{into_string}S4_"),
        ("extract_char", "ppp", 40, f"_ZStrs{traits}{istream}S6_RS3_"),
        ("extract_word", "ppp", 120, f"_ZStrs{into_string}"),
        ("extract_int", "ppp", 150, "_ZNSirsERi"),
        ("extract_unsigned", "ppp", 150, extractors("j")),
        ("extract_long", "ppp", 150, extractors("lmxy")),
        ("extract_float", "ppp", 500, extractors("f")),
        ("extract_double", "ppp", 500, extractors("d")),
    ):
        yield from ((each, FastPath(IOSTREAMS, name, signature, cycles, True)) for each in symbols.split())


def _symbols(name: str) -> Iterator[str]:
    """Headers rename functions in these ways, none of which matters to what the fast paths accept."""
    stem, fortified, _ = name.partition("_chk")
    for each in (stem, *_SYNONYMS.get(stem, "").split()):
        for prefix in ("", "__", "_IO_", "__isoc99_", "__isoc23_"):
            yield from (f"{prefix}{each}{locking}{fortified}" for locking in ("", "_unlocked"))


_SYNONYMS = {
    "getc": "fgetc", "putc": "fputc", "atol": "atoll", "strtol": "strtoll strtoul strtoull strtoimax strtoumax",
}  # fmt: skip
FAST_PATHS = {symbol: path for path in _paths() for symbol in _symbols(path.name)} | dict(_cxx_paths())
# What the fast paths call, and what libstdc++ would.
RELIED_ON = {
    PRINTING: ("nl_langinfo", "strnlen"),
    SCANNING: ("nl_langinfo",),
    IOSTREAMS: ("nl_langinfo", "getc", "ungetc", "putc", "fread", "fwrite", "fflush", "vsnprintf"),
}
_KNOWN_FIELDS = {
    PRINTING: re.compile(r"%%|%[-+ 0]*(\*|\d*)(\.(\*|\d*))?((hh?|ll?|[zjt])?[diuxXo]|l?[feEgG]|[cs])"),
    SCANNING: re.compile(r"%\*?((h|ll?|z)?[duin]|l?[feg]|\d*s|c)"),
}


def fast_path(call: Call) -> FastPath | None:
    """The fast path for a call, chosen by the callee's name alone."""
    return FAST_PATHS.get(call.callee_name)


def fast_path_obstacle(call: Call) -> str | None:
    """Why the call cannot have its fast path, for reasons beyond those of `library_obstacle`."""
    path = FAST_PATHS[call.callee_name]
    if not call.function.module.triple.endswith("-gnu") or library_of(call.function) == OTHER:
        return "the C library is not glibc"
    if path.uses_stream and library_of(call.function) != GLIBC:
        return "testing for a single thread takes glibc 2.32, which this binary does not need so far"
    if path.file == CLASSES and not _may_use_class_tables(call.function):
        return "its table takes glibc 2.3, which this binary may not need so far"
    if path.file in (SCANNING, IOSTREAMS) and not vector_bytes(call.function):
        return "raising the inexact exception takes vector registers, which the function may not use"
    for name in RELIED_ON.get(path.file, ()):
        if is_replaced(call.function, name):
            return f"it relies on {name}, which is not the C library's"
    for index, argument in list(enumerate(call.arguments))[len(call.signature.parameters) :]:
        if letter(argument.type) == "?" or "byval" in call.parameter_attributes(index):
            return f"{call.callee_name} is given something other than plain numbers and pointers"
    if path.name.removesuffix("_chk").endswith(("printf", "scanf")):
        text = constant_text(call.arguments[len(path.signature) - 3]) or b""
        if "%" in _KNOWN_FIELDS[path.file].sub("", text.decode("latin-1")):
            return "its format has a conversion that is left to the library"
    return None


def _may_use_class_tables(function: Function) -> bool:
    """Whether the fast paths may use glibc's tables of character classes.

    On AArch64, those are as old as the oldest glibc.
    """
    module = function.module
    return not module.is_x86 or library_of(function) == GLIBC or any(map(module.find_function, CLASS_TABLES))
