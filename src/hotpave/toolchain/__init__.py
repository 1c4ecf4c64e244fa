"""Finds and starts compilers and linkers."""

from hotpave.toolchain.locate import Toolchain, find
from hotpave.toolchain.tools import clang, run

__all__ = ["Toolchain", "clang", "find", "run"]
