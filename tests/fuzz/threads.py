"""Loops that own only some of the bytes around them. The others belong to a second thread.

A kernel may touch `out[i * STRIDE]` for i below n, and only where `mine[i]` is set unless it IS_DENSE. It may write
`*cell` only if some `mine[i]` is set.
"""

from random import Random

from fuzz.cases import Case, File, expand

_WORDS = {
    "value": ["a[i]", "a[i] + 1", "a[i] * 3", "(T)i", "(T)k"],
    "store": ["OUT(i) = <value>;", "OUT(i) += <value>;", "s = s * 0.5f + a[i]; OUT(i) = (int)s;"],
    "counter": ["long", "int", "unsigned"],
}  # fmt: skip
_EACH = "for (<counter> i = 0; i < n; i++) { %s }"
_SPARSE = [
    _EACH % "if (mine[i]) { <store> }",
    _EACH % "if (mine[i] && a[i] > 40) { <store> } else total += a[i];",
    _EACH % "if (mine[i]) *cell += a[i];",
    _EACH % "if (mine[i]) { *cell ^= i; <store> }",
    _EACH % "if (mine[i]) *cell += a[i], total += *cell; else total ^= (int)a[i];",
    "for (long i = 0; i < n && mine[i]; i++) { <store> }",
    "for (long i = 0; i < n && mine[i]; i++) *cell = i;",
]
_DENSE = [
    _EACH % "<store>",
    _EACH % "<store> if (mine[i]) *cell += a[i];",
    "for (long i = n - 1; i >= 0; i--) { <store> }",
    "for (long i = 0; i < n && a[i] != 7; i++) { <store> }",
    "for (long i = 1; i < n; i++) OUT(i) = OUT(i - 1) / 2 + a[i];",
]
_CONTIGUOUS = [
    "for (long i = 0; i < n; i += 8)"
    " __builtin_memcpy(out + i, a + i, (n - i < 8 ? n - i : a[i] > 60 ? 8 : 3) * sizeof(T));",
    "for (long i = 0; i < n; i += 5) __builtin_memset(out + i, k, (n - i) % 11 * sizeof(T));",
    "for (long i = 0; i < n; i += 7) for (long j = i + 1; j < n && j < i + (int)a[i] % 9; j++) out[j] = out[j - 1];",
]
_FRAME = """\
typedef {kind} T;
enum {{ STRIDE = {stride}, IS_DENSE = {is_dense} }};
#define OUT(i) out[(i) * STRIDE]
const struct {{ long width, stride, is_dense, is_real; }} shape = {{sizeof(T), STRIDE, IS_DENSE, (T)0.5 > 0}};
unsigned long kernel(T *out, const T *a, const char *mine, unsigned short cell[static 1], long n, int k) {{
    float s = 0; unsigned long total = 0;
    {code}
    return total + (long)s;
}}
"""


def case(seed, machine):
    random = Random(seed)
    kind = random.choice(["unsigned char", "unsigned char", "unsigned short", "unsigned", "float"])
    stride, is_dense = random.choice([1, 1, 2, 3]), random.random() < 0.4
    loops = _DENSE + _CONTIGUOUS * (stride == 1) if is_dense else _SPARSE
    code = "\n    ".join(expand(random, each, _WORDS) for each in random.sample(loops, random.choice([1, 2])))
    text = _FRAME.format(kind=kind, stride=stride, is_dense=int(is_dense), code=code)
    return Case((File("kernel.c", text),), "threads.c")
