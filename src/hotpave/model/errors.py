"""The errors that end a command with one message and no traceback."""

import re

UNSTEADY = "(but not every time, so the workload may fail by itself)"
"""Follows a failure that the same binary did not repeat. It is held against that binary, but is not called a bug."""


class HotpaveError(Exception):
    """Something that the user can put right. The message names the cause."""


class ToolError(HotpaveError):
    """A compiler or linker failed."""


class PassError(HotpaveError):
    """One of hotpave's own transformations broke a function."""


def first_error(output: str) -> str:
    """The first error in a compiler's output, on one line."""
    found = re.search(r"error: (.*)", output)
    return " ".join((found[1] if found else output).split())[:200]


def last_lines(output: bytes, count: int = 15) -> str:
    """The end of a program's output, indented to follow a message."""
    lines = output[-8000:].decode(errors="replace").rstrip().splitlines()
    return "".join(f"\n    {line}" for line in lines[-count:])
