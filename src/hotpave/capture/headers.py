"""Finds the headers that declare other things to clang than to the build's own compiler.

A header may give a type or a function another form under `__clang__`. Objects of the two compilers that both
include it cannot then be linked together. The project's headers are compared as each compiler preprocessed
them, without the bodies of functions and the attributes that bear on no layout and no call.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_MARKER = re.compile(rb'^# \d+ "((?:[^"\\]|\\.)*)"([ \d]*)\n', re.MULTILINE)
_DIRECTIVE = re.compile(r"^\s*#(?!\s*pragma\s+pack).*", re.MULTILINE)
_TOKEN = re.compile(r"""\w+|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\[\[|\S""")
_INTEGER = re.compile(r"(0x[\da-f]+|[1-9]\d*)[ul]*", re.IGNORECASE)
_BEARS_ON_ABI = re.compile(
    r"_*(packed|aligned|vector_size|ext_vector_type|mode|\w+_abi|\w+call|preserve_\w+)_*"
)
_IDLE = frozenset(
    ("__extension__", "inline", "__inline", "__inline__", "restrict", "__restrict", "__restrict__", "constexpr",
     "_Noreturn", "extern", "register", "_Nonnull", "_Nullable")
)  # fmt: skip
_AFTER_PARAMETERS = frozenset((")", "const", "noexcept", "override", "final", "try", "&"))
_TYPE_HEAD = re.compile(r"\b(struct|class|union) ((\w+ )+final|alignas \( \w+ \)( \w+ final)?)$")
_CLOSING = {"(": ")", "{": "}", "[[": "]"}

Tokens = tuple[str, ...]


def disputed_headers(ours: bytes, theirs: bytes, folder: str) -> set[str]:
    """Takes a file as each compiler preprocessed it in `folder`, and returns absolute paths."""
    mine, others = _headers(ours), _headers(theirs)
    both = [name for name in mine if name in others]
    disputed = {name for name in both if _disagree(mine[name], others[name])}
    # Each compiler may also be led to a header of its own.
    only_mine, only_others = ([view[name] for name in view if name not in both] for view in (mine, others))
    if _disagree(b"".join(only_mine), b"".join(only_others)):
        disputed |= mine.keys() ^ others.keys()
    return {os.path.normpath(Path(folder, name)) for name in disputed}


def included_headers(text: bytes, folder: str) -> set[str]:
    """The absolute paths of the project's headers in a preprocessed file."""
    return {os.path.normpath(Path(folder, name)) for name in _headers(text)}


def _headers(text: bytes) -> dict[str, bytes]:
    """The text of each file but the system's. The expansion of a system's macro counts where it stands."""
    parts = _MARKER.split(text)
    texts, own = defaultdict[bytes, list[bytes]](list), set[bytes]()
    for name, marks, content in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        texts[name].append(content)
        own.update([name] if b"3" not in marks and not name.startswith(b"<") else ())
    return {os.path.normpath(os.fsdecode(name)): b"".join(texts[name]) for name in own if name != parts[1]}


@lru_cache(maxsize=4096)
def _disagree(ours: bytes, theirs: bytes) -> bool:
    """Whether some name is declared in both, and differently. What only one of them sees, they do not share."""
    mine, others = _declarations(ours), _declarations(theirs)
    return not {*map(_name_of, mine - others)}.isdisjoint(map(_name_of, others - mine))


def _declarations(text: bytes) -> set[Tokens]:
    tokens = iter(_TOKEN.findall(_DIRECTIVE.sub("", text.decode("latin-1"))))
    found, current, depth = set[Tokens](), list[str](), 0
    for token in tokens:
        if token in ("__attribute__", "__attribute", "[["):
            inside = list(_up_to_closing(tokens, token if token == "[[" else next(tokens, "(")))
            if any(map(_BEARS_ON_ABI.fullmatch, inside)):
                current += (
                    word.strip("_") for word in inside if _BEARS_ON_ABI.fullmatch(word) or word.isdigit()
                )
        elif token == "{" and current and _is_function(current):
            list(_up_to_closing(tokens, token))
            token = ";"
        elif (
            token == "{" and not depth and current and ("namespace" in current or current[-1][0] == '"')
        ) or (token == "}" and not depth):
            current = []
        elif token not in _IDLE and token != ";":
            depth += (token == "{") - (token == "}")
            current.append(str(int(number[1], 0)) if (number := _INTEGER.fullmatch(token)) else token)
        if token == ";" and not depth:
            found.update([tuple(current)] if current and "assert" not in current[0].lower() else ())
            current = []
    return found


def _is_function(head: list[str]) -> bool:
    """Whether a brace after these tokens opens a function's body, and not that of `struct s final` or the like."""
    return head[-1] in _AFTER_PARAMETERS and not _TYPE_HEAD.search(" ".join(head[-8:]))


def _up_to_closing(tokens: Iterator[str], opening: str) -> Iterator[str]:
    depth = 2 if opening == "[[" else 1
    for token in tokens:
        depth += (token == opening[0]) - (token == _CLOSING.get(opening))
        if not depth:
            return
        yield token


def _name_of(declaration: Tokens) -> str:
    """The tag of a type, or else the name before the parameters, the dimensions or the end."""
    text = " ".join(declaration)
    patterns = (r"\b(?:struct|union|class|enum) (?:\w+ )*?(\w+) (?:final )?[{:]", r"^[^{(]*\( \* (\w+) \) \(",
                r"^[^{]*?(\w+) [(\[=]", r"(\w+)\W*$")  # fmt: skip
    return next((match[1] for pattern in patterns if (match := re.search(pattern, text))), "")
