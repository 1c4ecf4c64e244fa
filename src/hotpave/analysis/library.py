"""Whether a call is really one of the C library's function of that name.

`build.library` asks the linker and leaves its answers as attributes. Without them, as in `hotpave opt`, a
function that is only declared is the library's, and the triple says which library that is.
"""

from hotpave.ir import Call, Function, Type
from hotpave.ir.marks import IN_LIBRARY, KEEPS_ERRNO, LIBRARY, REPLACED

GLIBC, OLD_GLIBC, OTHER = "glibc", "glibc-before-2.32", "other"
"""The C libraries that are told apart. The version is the newest that the binary needs."""
IMPLIED = (
    "nl_langinfo", "strnlen", "getc", "ungetc", "putc", "fread", "fwrite", "fflush", "vsnprintf",
    "fmod", "fmodf", "malloc", "free",
)  # fmt: skip
"""What a fast path calls, or skips, although the program need not mention it."""

_LETTERS = {"void": "v", "i32": "i", "i64": "l", "ptr": "p", "float": "f", "double": "d"}


def library_of(function: Function) -> str:
    return function.attributes.text(LIBRARY) or (GLIBC if function.module.triple.endswith("-gnu") else OTHER)


def library_name(call: Call) -> str:
    """The name of the C library's function that it calls, or nothing."""
    callee = call.callee
    if not (isinstance(callee, Function) and is_outside(callee)):
        return ""
    # An alias or an ifunc cannot carry an answer, and looks like any declaration once its caller is cut out.
    answer = callee.attributes.text(IN_LIBRARY) or ("no" if LIBRARY in call.function.attributes else "yes")
    return callee.name if answer == "yes" else ""


def is_replaced(function: Function, name: str) -> bool:
    assert name in IMPLIED
    return name in (function.attributes.text(REPLACED) or "").split()


def is_outside(function: Function) -> bool:
    """Whether the module leaves it to the linker. Headers may give it a body, for inlining only."""
    declared = function.is_declaration and function.linkage == "external" and not function.intrinsic
    return declared or function.linkage == "available_externally"


def library_obstacle(call: Call, signature: str) -> str | None:
    """Why other code may not stand in for the call.

    `signature` has a letter for the result and each parameter: Void, Int, Long, Pointer, Float or Double, in
    lower case, and a dot for "...". That of fprintf is "ipp.".
    """
    name, caller = call.callee_name, call.function
    if not library_name(call):
        return f"{name} is not the C library's"
    if not caller.module.triple.startswith(("x86_64-", "aarch64-")) or call.context.ptr.size != 8:
        return "fast paths for the C library are for x86-64 and AArch64"
    if (call.promises("nobuiltin") and KEEPS_ERRNO not in call.attributes) or any(
        each in caller.attributes for each in ("no-builtins", f"no-builtin-{name}")
    ):
        return f"the build has -fno-builtin for {name}"
    if letters(call.signature) != signature:
        return f"{name} is declared otherwise than in the C library"
    if call.must_be_tail:
        return "it must remain a tail call"
    return None


def letters(signature: Type) -> str:
    return "".join(map(letter, (signature.result, *signature.parameters))) + "." * signature.is_variadic


def letter(kind: Type) -> str:
    return _LETTERS.get(str(kind), "?")
