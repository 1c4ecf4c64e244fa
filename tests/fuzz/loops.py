"""Random hot loops that mix rare paths, overlapping pointers, early exits, wrapping indices and element types.

A program is one kernel, which loops.c calls.
"""

from random import Random

from fuzz.cases import Case, File, expand
from fuzz.idioms import IN_LOOPS, LOOPS, WHOLE_LOOPS, WORDS

_TYPES = ["u8", "u8", "i8", "u16", "i16", "i16", "u32", "i32", "u64", "i64"]
_FRAME = """\
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
#define LOOSE {loose}
typedef {a} LOOSE A; typedef {b} LOOSE B; typedef {out} LOOSE O; typedef {z} Z;
typedef float __attribute__((may_alias, aligned(1))) R;
#define WORD __attribute__((aligned(8)))
struct LOOSE state {{ {fields[0]} a WORD; {fields[1]} b WORD; {fields[2]} c WORD; {fields[3]} d WORD; u8 index WORD; }};
struct node {{ struct node *next, *other; u64 value; }};
struct io {{ O *cursor; long n; struct state *state; struct node *list; u64 *optional, *fixed, writable;
            u32 *order; }};
const struct {{ long a, b, out, z, loose, k, m, n, odds; }} shape =
    {{sizeof(A), sizeof(B), sizeof(O), sizeof(Z), {shape}}};
static u64 total = 1, kept[2]; static u32 scale = 5; static volatile u32 ticks;
void observe(void *), escape(u64);
double log(double); int *__errno_location(void) __attribute__((const));
#define errno (*__errno_location())
u64 globals(void) {{ return total * 3 + scale++ / 64 + ticks; }}
static void leaving(struct state **seen) {{ total += (*seen)->a; }}
static inline void mix(u64 *restrict to, u64 *restrict from, u64 x) {{ *to += *from ^ x; *from += 1; *to *= 3; }}
static inline int ordered(B *text, u32 i, u32 j) {{
#define STEP if (text[i] != text[j]) return text[i] > text[j]; i++, j++;
    STEP STEP STEP STEP STEP return 2;
}}
{prelude}
u64 kernel(A *a, B *b, O *out, Z *y, Z *z, struct state *s, struct state *t, struct io *io, long n, u64 k, u64 m) {{
    {variables[0]} p = k; {variables[1]} q = m; {variables[2]} r = 1;
    u8 w = k; long dot = (i16)m; double f = 1;
    struct state *last __attribute__((cleanup(leaving))) = s;
    {code}
done:
    return (((u64)p * 31 + q) * 31 + r) * 31 + w + dot + __builtin_bit_cast(u64, f);
}}
"""


def loop_around(random, statements, words=WORDS):
    """Any kind of loop, with these statements in it."""
    labelled = (each.replace("@", str(random.getrandbits(30))) for each in statements)
    body = "".join(f"\n        {expand(random, each, words)}" for each in labelled)
    return expand(random, random.choice(LOOPS), words).replace(" BODY ", f"{body}\n    ")


def some_statements(random, count):
    return [
        random.choice(IN_LOOPS[kind])
        for kind in random.choices([*IN_LOOPS, "branches", "invariants"], k=count)
    ]


def _loop(random):
    if random.random() < 0.4:
        return expand(random, random.choice(WHOLE_LOOPS), WORDS)
    return loop_around(random, some_statements(random, random.choice([1, 1, 2, 2, 3])))


def case(seed, machine):
    random = Random(seed)
    chances = {"-g": 0.15, "-fexceptions": 0.3, "-fwrapv": 0.1}
    flags = [flag for flag, chance in chances.items() if random.random() < chance]
    return Case((File("kernel.c", kernel(random), ("-O3", *flags)),), "loops.c")


def kernel(random, loop=_loop, prelude=""):
    """`loop(random)` writes one of its loops."""
    loose, a = random.random() < 0.5, random.choice(_TYPES)
    b, out, z = (random.choice([a, random.choice(_TYPES)]) for _ in range(3))
    unsigned = ["u8", "u16", "u32", "u32", "u64", "u64"]
    steady = [[1, 2, 3, 8, 33], [0, 0, 10, 251, 4096], [3, 4, 5, 16, 41, 100, 131], [30, 300, 3000]]
    return _FRAME.format(
        loose="__attribute__((may_alias))" if loose else "",
        prelude=prelude,
        a=a,
        b=b,
        out=out,
        z=z,
        fields=random.choices(unsigned, k=4),
        variables=random.choices(unsigned, k=3),
        shape=", ".join(map(str, [int(loose), *map(random.choice, steady)])),
        code="\n    ".join(loop(random) for _ in range(random.choice([1, 2, 2, 3]))),
    )
