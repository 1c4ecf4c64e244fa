"""Random loops that divide by a value which they seldom or never change."""

from support.kernels.specialize import TYPES, whole_program

_STATEMENTS = [
    "if (FINE(v[i], {d})) s += v[i] % {d};",
    "if (FINE(v[i], {d})) out[i] = v[i] / {d};",
    "if (FINE(v[i], {d})) s = s * 7 + v[i] / {d} + v[i] % {d};",
    "if ({d}) s = (s * 31 + v[i]) % (uint64_t){d};",
    "if (rare && i % 9 == 0) s += (uint32_t)v[i] / (uint32_t){d};",
    "if ((uint8_t){d}) s += (uint8_t)v[i] % (uint8_t){d};",
]
_SHAPES = [
    ("d", "for (long i = 0; i < n; i++) {{ {body} }}"),
    ("d", "for (int r = 0; r < 2; r++) for (int i = n - 1; i >= 0; i--) {{ {body} }}"),
    ("d", "for (long i = 0; i < n && v[i] != 77; i++) {{ {body} }}"),
    ("*at", "for (long i = 0; i < n; i++) {{ {body} out[i + 1] ^= 2; }}"),
    ("ds[i / change]", "for (long i = 0; i < n; i++) {{ {body} }}"),
]


def _kernel(name, rng):
    kind, (divisor, shape) = rng.choice(["int8_t", *TYPES]), rng.choice(_SHAPES)
    body = " ".join(rng.sample(_STATEMENTS, rng.randint(1, 2))).format(d=divisor)
    return f"""
#define FINE(x, d) ((d) && ((d) != -1 || (x) != ({kind})(1ULL << (8 * sizeof(x) - 1))))
KERNEL uint64_t {name}({kind} *out, {kind} *v, long n, {kind} d, {kind} *at, {kind} *ds, long change, int rare) {{
    uint64_t s = 0;
    {shape.format(body=body)}
    return s;
}}
#undef FINE
KERNEL void run_{name}(void) {{
    static {kind} v[256], out[256], ds[256];
    uint64_t sum = 0;
    for (int round = 0; round < 80; round++) {{
        for (int i = 0; i < 256; i++) v[i] = awkward(), ds[i] = awkward();
        {kind} d = ds[0], *at = !training && next() % 2 ? out + next() % 64 : ds;
        int rare = (uint32_t)d && at == ds;
        for (int i = 0; i < 256; i++) rare &= (uint32_t)ds[i] || {int(not divisor.startswith("ds"))};
        long n = training ? 200 + round % 50 : next() % 3 * (next() % 120);
        sum = sum * 31 + {name}(out, v, n, d, at, ds, training ? 100 + round : 1 + next() % 9, rare);
        for (int i = 0; i < 256; i++) sum = sum * 3 + out[i];
    }}
    printf("{name} %llu\\n", (unsigned long long)sum);
}}
"""


def program(seed):
    return whole_program(seed, _kernel, 8)
