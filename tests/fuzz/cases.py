"""A generated program, and what the generators share."""

import re
from dataclasses import dataclass

from hotpave.versions.levels import levels_of_this_machine


@dataclass(frozen=True)
class File:
    name: str
    text: str
    flags: tuple[str, ...] = ("-O3",)

    @property
    def is_cxx(self):
        return self.name.endswith(".cpp")


@dataclass(frozen=True)
class Case:
    files: tuple[File, ...]
    harness: str = ""
    """The C file beside this module that has its `main`, unless it has its own."""
    is_library: bool = False
    """Whether it is a shared library without libgcc, which the harness loads."""
    preloads: bool = False
    """Whether its last input runs with preloaded.c in front of the C library."""

    @property
    def text(self):
        """All that was generated, with each file's flags."""
        return "".join(f"/* {each.name}: {' '.join(each.flags)} */\n{each.text}" for each in self.files)


def expand(random, template, words):
    """`<name>` becomes a random choice from `words`, and `<name:1>` the same choice each time."""
    chosen = {}

    def choose(match):
        if match[2] and match[0] in chosen:
            return chosen[match[0]]
        chosen[match[0]] = expand(random, random.choice(words[match[1]]), words)
        return chosen[match[0]]

    return re.sub(r"<([a-z]+)(:\d)?>", choose, template)


def can_run_avx2(machine):
    return machine == "x86_64" and "x86-64-v3" in levels_of_this_machine()
