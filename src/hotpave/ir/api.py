"""Loads libLLVM. `llvm.GetOperand` is `LLVMGetOperand`, and every reference is a plain integer."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cffi

from hotpave import toolchain
from hotpave.toolchain.compile import TRUST_DEBUG_INFORMATION

ffi = cffi.FFI()
ffi.cdef("typedef uintptr_t ref;")
_loading = threading.Lock()


@cache
def _library() -> Any:
    ffi.cdef(Path(__file__).with_name("api.h").read_text())
    library: Any = ffi.dlopen(str(toolchain.find().library))
    words = [ffi.new("char[]", word.encode()) for word in ("hotpave", TRUST_DEBUG_INFORMATION)]
    library.LLVMParseCommandLineOptions(len(words), words, b"")
    return library


class _Functions:
    def __getattr__(self, name: str) -> Callable[..., int]:
        with _loading:
            function: Callable[..., int] = getattr(_library(), "LLVM" + name)
        setattr(self, name, function)
        return function


llvm = _Functions()


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def sized(text: str) -> tuple[bytes, int]:
    """A string as the pointer and length that the API takes."""
    raw = encode(text)
    return raw, len(raw)


def read_bytes(address: int, length: int) -> bytes:
    return bytes(ffi.buffer(ffi.cast("char *", address), length)) if length else b""


def read_sized(getter: Callable[..., int], handle: int, length_type: str = "size_t") -> str:
    """Calls a function that returns a string and stores its length."""
    length = ffi.new(f"{length_type} *")
    address = getter(handle, length)
    return read_bytes(address, length[0]).decode(errors="surrogateescape")


def take_message(address: int) -> str:
    """Reads and frees a string that LLVM allocated."""
    text = ffi.string(ffi.cast("char *", address))
    assert isinstance(text, bytes)
    llvm.DisposeMessage(address)
    return text.decode(errors="surrogateescape")


def read_array(filler: Callable[..., int], count: int, *arguments: int) -> Sequence[int]:
    """Calls a function that fills an array of references."""
    array = ffi.new("ref[]", count)
    filler(*arguments, array)
    return list(array)
