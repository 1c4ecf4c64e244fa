"""Floating-point loops in two files with different flags. They call libm, and read errno and the exception flags.

The flags never allow a result to vary. So `contract` is only given to a file whose CPU cannot fuse, errno is only
read where both files keep it, and the exception flags only where both have FENV_ACCESS.
"""

from random import Random

from fuzz.cases import Case, File, can_run_avx2, expand

_WORDS = {
    "sum": ["s", "s", "t"],
    "leaf": ["v", "v", "w", "x", "(T)0.3", "(T)i"],
    "logarithm": ["log", "log", "log2", "log10"],
    "whole": ["floor", "ceil", "trunc", "rint", "round", "nearbyint"],
    "sign": ["+", "-"],
    "into": ["<sum> +=", "<sum> -=", "out[i] ="],
    "even": ["v > 0", "v > w", "v != 0", "w < 9"],
    "turn": ["-t", "-t", "0 - t", "t * -1", "-t + 0", "t * x", "-t * 2", "x - t"],
}  # fmt: skip
_STATEMENTS = {
    "libm": [
        "if (v > 0) <into> v * M(<logarithm>)(v);",
        "if (v > 0) <into> M(<logarithm>)(v); else t += w;",
        "if (v >= 0) <into> M(sqrt)(v);",
        "if (v > 0 && w > 0) <into> M(pow)(v, w);",
        "if (M(fabs)(v) < 1) <into> M(acos)(v);",
        "if (v < 50 && v > -50) <into> M(exp)(v);",
        "if (M(fabs)(v) < 1e9f) <into> M(sin)(v);",
        "if (w != 0 && M(fabs)(v) < 1e30f) <into> M(fmod)(v, w);",
        "if (<even>) <into> v * M(<logarithm>)(x);",
        "<into> M(<logarithm>)(<leaf>);",
        "<into> M(ldexp)(v, (int)i * 9 - 90);",
        "<into> M(<whole>)(v * x);",
    ],
    "errno": [
        "if (ERRNO) notes[0] += ERRNO * i, errno = 0;",
        "<into> w * M(log)(x); if (v > 26) notes[0] += ERRNO, errno = 0;",
    ],
    "flags": ["if (<even>) t += w / v; notes[1] = notes[1] * 3 + FLAGS; CLEAR;"],
    "products": [
        "s = s * x <sign> v;",
        "{ T product = <leaf> * <leaf>; <sum:1> = product <sign> <sum:1>; }",
        "out[i] = v * x <sign> w * <leaf>;",
        "if (<even>) s = s * (T)0.9 + v; else s -= w * x;",
        "s = shared(s, x, v);",
        "<into> elsewhere(v, x, w);",
        "<into> v * x + product_of(w, x);",
    ],
    "signs": ["t = <turn>;", "t = <turn>;", "t = <turn>; out[i] = t;", "{ T held = -s; s = t; t = held; }"],
}
_SHARED = """\
typedef {kind} T;
#define M(name) __builtin_##name{suffix}
int *__errno_location(void) __attribute__((const)), raised(void);
void clear_raised(void);
#define errno (*__errno_location())
#define ERRNO ({keeps_errno} ? errno : 0)
#if {is_strict}
#pragma STDC FENV_ACCESS ON
#define FLAGS raised()
#define CLEAR clear_raised()
#else
#define FLAGS 0
#define CLEAR
#endif
static inline T shared(T a, T b, T c) {{ return a * b + c; }}
T elsewhere(T, T, T), product_of(T, T);
"""
_KERNEL = """
const struct {{ long width, keeps_errno, is_strict; }} shape = {{sizeof(T), {keeps_errno}, {is_strict}}};
void kernel(T *out, const T *a, const T *b, long n, const T *given, T *results, long *notes) {{
    T x = given[0], s = given[1], t = given[2];
    {code}
    results[0] = s, results[1] = t;
}}
"""
_OTHER = """
T elsewhere(T a, T b, T c) { return a > 0 ? shared(a, b, c) : a * c - b; }
T product_of(T a, T b) { return a * b; }
"""


def _flags(random, machine):
    fuses = machine != "x86_64"
    flags = [random.choice(["-O2", "-O3", "-O3"])]
    if random.random() < 0.15 and can_run_avx2(machine):
        flags, fuses = [*flags, "-mavx2", "-mfma"], True
    flags.append("-ffp-contract=" + random.choice(["on", "off", "on" if fuses else "fast"]))
    return (*flags, *["-fno-math-errno"] * (random.random() < 0.15))


def _loop(random, is_strict):
    kinds = ["libm", "libm", "libm", "products", "products", "signs", "errno", *["flags"] * 3 * is_strict]
    chosen = random.choices(kinds, k=random.choice([1, 1, 2, 3]))
    if random.random() < 0.1:
        # A loop that does nothing else can be spread over lanes.
        chosen = ["signs"]
    body = " ".join(expand(random, random.choice(_STATEMENTS[kind]), _WORDS) for kind in chosen)
    return f"for (long i = 0; i < n; i++) {{ T v = a[i], w = b[i]; {body} }}"


def case(seed, machine):
    random = Random(seed)
    own, other = _flags(random, machine), _flags(random, machine)
    kind, suffix = random.choice([("double", ""), ("float", "##f")])
    is_strict = random.random() < 0.15
    facts = {"keeps_errno": int("-fno-math-errno" not in own + other), "is_strict": int(is_strict)}
    shared = _SHARED.format(kind=kind, suffix=suffix, **facts)
    code = "\n    ".join(_loop(random, is_strict) for _ in range(random.choice([1, 2, 2])))
    kernel = File("kernel.c", shared + _KERNEL.format(code=code, **facts), own)
    return Case((kernel, File("other.c", shared + _OTHER, other)), "floating.c")
