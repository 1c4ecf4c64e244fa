"""Keeps passwords and tokens that stand in a command out of recipes and reports, which get published."""

import os
import re
import shlex

from hotpave.model.errors import HotpaveError

_SECRET_NAME = re.compile(
    r"(SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL)S?(_|$)|TOKEN(_|$)|(API|_|^)KEY$|_(PASS|PWD|AUTH|PAT)$"
)
_NAME = re.compile(r"(?<![\w$.{/-])(?:-D|--?)?([A-Za-z_][\w-]*)=")
_SWITCH = re.compile(r"|0|1|yes|no|on|off|true|false", re.IGNORECASE)
_REFERENCE = re.compile(r"""["'\\]*(\$\w+|\$\{\w+\??\}|\$\((cat |<)[^()]*\))["'\\]*""")
_CONCEALED = re.compile(r"\$\{(\w+)\?\}")
_SUBSTITUTION = r"\\.|\$\([^()]*\)|`[^`]*`"
_VALUES = {
    "": rf"""(?:{_SUBSTITUTION}|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|<>()'"])*""",
    "'": rf"""(?:{_SUBSTITUTION}|"[^"']*"|[^\s'])*""",
    '"': rf"""(?:\\"[^"]*\\"|{_SUBSTITUTION}|'[^'"]*'|[^\s"])*""",
}
"""A variable's value, by the quotes that the assignment stands in."""


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()))


def concealed(command: str) -> str:
    """The same command, but it takes the value of each variable with a secret's name from the environment."""
    done, position = "", 0
    while match := _NAME.search(command, position):
        done, position = done + command[position : match.end()], match.end()
        name = match[1].replace("-", "_")
        if not is_secret(name):
            continue
        quote, before = _open_quote(done), command[: match.start()]
        is_whole_word = quote and before.endswith(quote) and not re.search(r"\s-\w*c\s+.$", before)
        value = re.compile(f"[^{quote}]*" if is_whole_word else _VALUES[quote]).match(command, position)
        assert value
        if not _SWITCH.fullmatch(value[0].strip("'\"")) and not _REFERENCE.fullmatch(value[0]):
            done += f'{quote}"${{{name}?}}"{quote}' if quote != '"' else f"${{{name}?}}"
            position = value.end()
    return done + command[position:]


def _open_quote(start: str) -> str:
    """The quote that a command is within after its `start`."""
    return re.sub(r"""(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*|.""", lambda match: match[1] or "", start)


def require_secrets(command: str) -> None:
    for name in _CONCEALED.findall(command):
        if name not in os.environ:
            raise HotpaveError(f"the recipe leaves out the value of {name}; set it in the environment")


def revealed_flags(flags: str) -> str:
    """Flags with their concealed values, which no shell is there to fill in."""
    require_secrets(flags)
    if not _CONCEALED.search(flags):
        return flags
    try:
        words = shlex.split(flags)
    except ValueError as error:
        raise HotpaveError(f"cannot read the recipe's flags {flags}: {error}") from None
    return shlex.join(_CONCEALED.sub(lambda match: os.environ[match[1]], word) for word in words)
