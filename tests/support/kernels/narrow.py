"""Random dot products: in loops and unrolled, wide, saturating or checked. The data is small only in training."""

from support.kernels.specialize import whole_program

ELEMENTS = ["int8_t", "uint8_t", "int16_t", "int16_t", "int16_t", "uint16_t"]
# Each reads a[0..n) and b[0..n) at most, as `x` and `y`.
LOOPS = [
    "for (long i = 0; i < n; i++) {{ long x = a[i], y = b[i]; {body} }}",
    "for (unsigned i = n; i > 0; i--) {{ long x = a[i - 1], y = b[n - i]; {body} }}",
    "for (int i = 1; i < n; i++) {{ long x = a[i], y = a[i - 1]; {body} }}",
    "for (long i = 0; i < n && i < m; i++) {{ long x = a[i], y = b[n - 1 - i]; {body} }}",
    "for (long i = 0; i < n; i++) {{ long x = a[i], y = b[i]; {body} if (i + 3 == m) break; }}",
    "long i = 0; for (__auto_type p = a + n; p > a && i != m; i++) {{ long x = *--p, y = b[i]; {body} }}",
]
_TERMS = ["x * y", "x * y", "2 * x * y", "x * x", "(x - y) * (x - y)", "(x >> 2) * y", "(x * y >> 4)", "x"]
_UPDATES = [
    ("int64_t", "s += {t};"),
    ("int64_t", "s -= {t}; u += y * y;"),
    ("uint32_t", "s += {t};"),
    ("int32_t", "long w = s + {t}; s = w > INT32_MAX ? INT32_MAX : w < INT32_MIN ? INT32_MIN : w;"),
    ("int32_t", "long w = s - {t}; s = (uint64_t)(w + 900000) > 1800000 ? (w > 0 ? 900000 : -900000) : w;"),
    ("int64_t", "s += {t}; if (s > 5000000) {{ s = 5000000; clipped++; }} else if (s < -70000) s = -70000;"),
    ("int32_t", "if (__builtin_add_overflow(s, (int32_t)({t}), &s)) s = -1;"),
    ("int16_t", "long w = s + ({t} >> 6); s = w > 32767 ? 32767 : w < -32768 ? -32768 : w;"),
]


def kernel(name, element, accumulator, code):
    """The arrays lie against pages that cannot be read, so reading too far is a crash."""
    return f"""
#ifndef FENCED
#define FENCED
#include <sys/mman.h>
enum {{ PAGE = 65536 }};
uint64_t clipped;
static void *fenced(int which, size_t bytes) {{
    static char *pages;
    if (!pages) {{
        pages = mmap(0, 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 1; i < 5; i += 2) mprotect(pages + i * PAGE, PAGE, PROT_READ | PROT_WRITE);
    }}
    return pages + (1 + 2 * which) * PAGE + (next() % 2 ? PAGE - bytes : 0);
}}
static KERNEL uint64_t sample(int kind) {{
    return kind == 0 ? next() % 31 : kind == 1 ? next() % 601 - 300 : kind == 2 ? 0x8000 : kind == 3 ? 0x80 : awkward();
}}
#endif
KERNEL uint64_t {name}(const {element} *a, const {element} *b, long n, long m, {accumulator} s) {{
    uint64_t u = 0;
    {code}
    return s + u;
}}
KERNEL void run_{name}(void) {{
    uint64_t sum = 0;
    for (int round = 0; round < 150; round++) {{
        long n = training ? 50 + round : next() % 140;
        {element} *a = fenced(0, n * sizeof *a), *b = fenced(1, n * sizeof *b);
        int one = training ? 0 : next() % 5, other = next() % 2 || training ? one : next() % 5;
        for (long i = 0; i < n; i++) a[i] = sample(one), b[i] = sample(other);
        int32_t first = training || next() % 2 ? next() % 9 : awkward();
        sum = sum * 31 + {name}(a, b, n, next() % 260, first);
    }}
    printf("{name} %llu %llu\\n", (unsigned long long)sum, (unsigned long long)clipped);
}}
"""


def _unrolled(rng):
    length = rng.choice([8, 13, 16, 24, 40])
    weights = rng.choice(["w[{k}]", "b[{k}]", "b[i + {r}]", "{c}", "(a[i + {k}] >> 3)"])
    terms = (
        f"(long)a[i + {k}] * {weights.format(k=k, r=length - 1 - k, c=rng.randint(-32768, 32767))}"
        for k in range(length)
    )
    return f"""if (n < {length}) return 0;
    int16_t w[{length}];
    for (int k = 0; k < {length}; k++) w[k] = b[k] >> (b[0] > 9 ? m & 1 : 0);
    if (b[1] == 3) clipped++;
    for (long i = 0; i + {length} <= n; i++) {{ s = m + {" + ".join(terms)}; u = u * 3 + s; }}"""


def _kernel(name, rng):
    if rng.random() < 0.3:
        return kernel(
            name, rng.choice(ELEMENTS), rng.choice(["int64_t", "int64_t", "uint32_t"]), _unrolled(rng)
        )
    accumulator, update = rng.choice(_UPDATES)
    code = rng.choice(LOOPS).format(body=update.format(t=rng.choice(_TERMS)))
    return kernel(name, rng.choice(ELEMENTS), accumulator, code)


def program(seed):
    return whole_program(seed, _kernel, 10)
