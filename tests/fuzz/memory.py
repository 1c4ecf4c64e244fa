"""Loops over memory that changes its type, has two addresses, has holes, or ends with its allocation.

memory.c promises this:
- `out` and `marks` are allocated memory with room for n + 8. `out` may be `marks`, or start a little before it.
- `*cell` may be one of `words`. On x86-64 it is reached through %gs.
- `rows[i * ROW]` exists for i from -GAP, but only where a loop of n iterations reaches it.
- `text` and `other` are strings in blocks of their own size, which matters under AArch64's heap tagging.
"""

from random import Random

from fuzz.cases import Case, File, expand

_WORDS = {
    "step": ["s += in[i];", "s = s * 0.5f + in[i];", "s += in[i] / 3;"],
    "near": ["1", "1", "2", "3", "7"],
    "costly": ["1000000 / (*cell | 1) % (*cell + 2ul)", "(u32)(1e6 / (1.5 + *cell))", "*cell * 3"],
    "text": ["text", "text", "other"],
}  # fmt: skip
_LOOP = "for (long i = 0; i < n; i++) { %s }"
# After one of these, the type of each word is unknown, so a kernel has only one.
_RETYPING = [
    _LOOP % "<step> out[i] = s; marks[i + <near>] = -1;",
    _LOOP % "<step> marks[i] = i; out[i + <near>] = s;",
    _LOOP % "<step> out[i] = s; total += marks[i + <near>];",
    _LOOP % "<step> total ^= marks[i]; out[i] = s;",
    _LOOP % "s += marks[i] & 255; out[i] = s;",
    _LOOP % "<step> if (in[i] > 9) out[i] = s; else marks[i] = 1; marks[i + 1] = 2;",
    "if (n > 1) { u32 before = marks[n - 1], changes = 0; long ahead = marks - (int *)out;"
    " out[n - 1 + (ahead > 0 ? ahead : 0)] = 1.5f;"
    " for (long i = n - 2; i >= 0; i--) changes += marks[i] ^ before, before = marks[i]; total += changes; }",
]
_OTHERS = {
    "segment": [
        _LOOP % "words[i] = <costly> + i;",
        _LOOP % "*cell += i; words[i] ^= *cell;",
        _LOOP % "if (in[i] > 9) *cell += 3; total += words[i];",
        _LOOP % "<step> words[i] = *cell + (u32)s;",
        "for (long i = 0; i < n && words[i] != 7; i++) *cell = i;",
    ],
    "rows": [
        _LOOP
        % "rows[i * ROW] = __builtin_sqrtf(in[i] * in[i] + 1) / (in[i] + 3) + rows[(i - GAP) * ROW] * .5f; <step>",
        _LOOP % "rows[i * ROW] = in[i] / 3 + rows[(i - GAP) * ROW] / 2;",
    ],
    "strings": [
        "total += __builtin_strlen(<text>);",
        "total += __builtin_strcmp(text, other) < 0;",
        "total += !__builtin_strchr(<text>, k);",
        "{ long j = 0; while (<text:1>[j] && <text:1>[j] != (char)k) j++; total += j; }",
        "{ long j = 0; while (text[j] && text[j] == other[j]) j++; total += j; }",
    ],
}
_FRAME = """\
typedef unsigned u32; typedef unsigned long u64;
enum {{ ROW = 1024, GAP = {gap} }};
const struct {{ long gap; }} shape = {{GAP}};
u64 kernel(float *out, int *marks, const float *in, u32 {space} *cell, u32 *words, float *rows,
           const char *text, const char *other, long n, u64 k) {{
    float s = 0; u64 total = 0;
    {code}
    return total * 31 + __builtin_bit_cast(u32, s);
}}
"""


def case(seed, machine):
    random = Random(seed)
    kinds = random.sample(["retyping", *_OTHERS], random.choice([1, 2]))
    parts = (random.choice(_OTHERS.get(kind, _RETYPING)) for kind in kinds)
    code = "\n    ".join(expand(random, each, _WORDS) for each in parts)
    text = _FRAME.format(gap=random.choice([2, 2, 3]), space="__seg_gs" * (machine == "x86_64"), code=code)
    return Case((File("kernel.c", text),), "memory.c")
