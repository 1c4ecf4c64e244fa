"""The loops of loops.py, calling into further files. Each is right only under its own file's flags."""

from random import Random

from fuzz import loops
from fuzz.cases import Case, File, can_run_avx2

# Every file has these under the same names.
_OWN = """
static unsigned long calls;
static unsigned long own_step(unsigned long x) { return x * FACTOR + calls++; }
"""
# For each function: the flags that it depends on, and its body. It takes `x`, and eight bytes at `at`.
_FUNCTIONS = {
    "wraps": (
        ["-fwrapv"],
        "int near = 0x7ffffff0 + (x & 15), more = near + (x & 31); return more < near ? 5 : x;",
    ),
    "puns": (
        ["-fno-strict-aliasing"],
        "*(float *)at = 1; *(int *)at += x & 255; return *(float *)at > 1 ? *(short *)at : 9;",
    ),
    "unsigned_char": (["-funsigned-char"], "char byte = x * 77; return byte / 3;"),
    "signed_char": (["-fsigned-char"], "char byte = x * 77; return byte / 3;"),
    "tests_null": (
        ["-fno-delete-null-pointer-checks"],
        "char *byte = x & 1 ? at : 0; return byte ? *byte += x : 3;",
    ),
    # Its sums are exact in any order, but the caller's must not be reordered for that.
    "sums_fast": (
        ["-ffast-math"],
        "float s = 0; for (int j = 0; j < (x & 15); j++) s += j * 0.5f; return s;",
    ),
    "counts": ([], "return own_step(x) >> 3;"),
    "fills": (
        [],
        "for (int j = 0; j < (x & 7); j++) ((char *)at)[j] ^= x + j; return own_step(*(char *)at & 127);",
    ),
    "scans": ([], "int j = 0; while (j < 7 && ((unsigned char *)at)[j] != (x & 3)) j++; return j;"),
}
_STATEMENTS = [
    "<var> += CALL(<value>, scratch);",
    "if (<even>) <var> ^= CALL(x, scratch); f += (u8)x * 0.1;",
    "out[i] = CALL(k, scratch) + own_step(x);",
    "<cell> += (u64)x; if (<rare>) <var> += CALL(i, scratch);",
]


def _flags(random, machine):
    optional = [
        "-g",
        "-fPIC",
        "-fstack-protector-strong",
        "-fno-inline",
        "-fno-builtin",
        "-fno-omit-frame-pointer",
    ]
    optional += ["-mavx2"] * 2 * can_run_avx2(machine)
    level = random.choice(["-O0", "-O1", "-Os", "-O2", "-O2", "-O3", "-O3"])
    return (level, *random.sample(optional, random.choice([0, 1, 2])))


def case(seed, machine):
    random = Random(seed)
    names, files = random.sample(list(_FUNCTIONS), random.choice([1, 2, 2])), []
    for name in names:
        flags, body = _FUNCTIONS[name]
        text = f"{_OWN}unsigned long {name}(unsigned long x, void *at) {{ {body} }}\n"
        files.append(
            File(f"{name}.c", text, (*_flags(random, machine), *flags, f"-DFACTOR={3 + len(files)}"))
        )

    def loop(random):
        statement = random.choice(_STATEMENTS).replace("CALL", random.choice(names))
        return loops.loop_around(random, [statement, *loops.some_statements(random, random.choice([0, 1]))])

    declared = "".join(f"u64 {name}(u64, void *);\n" for name in names)
    kernel = loops.kernel(random, loop, f"{_OWN}{declared}static _Alignas(8) char scratch[8];\n")
    return Case((File("kernel.c", kernel, (random.choice(["-O2", "-O3"]), "-DFACTOR=7")), *files), "loops.c")
