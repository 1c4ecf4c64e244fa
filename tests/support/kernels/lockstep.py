"""Random loops with inner loops, recurrences, conditions and tables, on arrays that end at unreadable pages.

Outside training, the arrays overlap, rare paths are frequent, and floats include NaN and -0.
"""

from support.kernels.specialize import whole_program

_TYPES = {"uint8_t": "uint32_t", "int16_t": "uint32_t", "uint32_t": "uint32_t", "uint64_t": "uint64_t",
          "float": "float", "double": "double"}  # fmt: skip
LOOPS = [
    "for (long i = 0; i < n; i++) {{ {body} }}",
    "for (unsigned i = 0; i < (unsigned)n; i++) {{ {body} }}",
    "for (int i = n - 1; i >= 0; i--) {{ {body} }}",
    "for (int i = 0; i < at->n; i++) {{ {body} }}",
    "for (long i = 0; i < n; i++) {{ if (i >= 4 * m + 40) break; {body} }}",
    'for (long i = 0; i < n + 40 * !!floor; i++) {{ if (i * i >= n * n) {{ puts("over"); break; }} {body} }}',
]
_READS = [
    "x += a[3 * i];",
    "x += b[n - 1 - i] * b[i];",
    "x -= a[2 * i] * a[i];",
    "x += table[key[i] & 15];",
    "if (key[i] < 16) x += table[key[i]];",
    "if (key[i] & 3) x += 1000 / (key[i] & 3);",
    "x = key[i] & 1 ? x * 3 : x + out[i];",
    "x += toggle; toggle ^= 5;",
    "x += before; before = a[i];",
    "x += wave; wave = wave * 3 / 4 + 7;",
    "x += __builtin_sqrt(key[i] - floor) > 5;",
    "for (long k = 0; k < m; k++) x += a[i + k] * table[k & 15];",
    "for (int k = 0; k < m; k++) if (k != i) x += a[k] * a[3 * i];",
    "for (int k = 0; k < (key[i] & 7) && k < m; k++) x = x * 3 / 2 + a[i + k];",
    "for (int k = 0; k < m; k++) x += a[i * (int)gap + k % n];",
    "{ int k = 0; while (k < m && a[i + k] > 3) k++; x += k; }",
    "for (int k = 0; k < m; k++) { W y = 0; for (int j = 0; j < gap; j++) y += a[i + j * (k & 1) * i]; x += y * y; }",
    "for (int k = 0; k < m; k++) out[i] += a[k];",
    "for (int k = 0; k < gap; k++) x += *cursor++ * table[k];",
    "for (int k = 0; k < m; k++) { if (a[i + k] < 3) continue; if (a[i + k] > 24) break; x += table[k]; }",
    "for (int k = 0; k < m; k++) for (int j = 0; j < (key[i] & 3); j++) { if (a[k + j] > 22) break; x += b[i]; }",
    "if (key[i] & 1) x += (int)(0x80000000u + (key[i] & 1)) / (int)(key[i] | ~1);",
    "if (i > 2) x += a[3 * i - 7] + b[i - 3];",
    "if (i < n - 2) x += a[3 * i + 6] + a[3 * i + 5];",
    "if (gap) x += 100 / gap + a[n / gap];",
    "x += a[3 * (n - 1 - i)] - a[2 * (n - 1 - i)];",
]
_WRITES = [
    "out[i] = x;",
    "if (key[i] & 2) out[i] = x;",
    "out[2 * i] = x; out[2 * i + 1] = x + 1;",
    "out[2 * i + 1] = x;",
    "if (key[i] & 4) out[2 * i] += x;",
    "out[i] = x; out[n + i] = b[i];",
    "out[i * gap] = x;",
    "s += x;",
    "s = s / 2 + x; out[i] = s;",
    "if (key[i] & 1) s += x;",
    "s = x > s ? x : s;",
    "s = s < x ? s : x;",
    "if (x > s) s = x, last = i;",
    "if (x > 9) last = i;",
    "count += x > 5;",
    "if (key[i] == 31) out[count++] = x;",
    "if (x > out[0]) out[0] = x;",
    "out[key[i] % n] += x;",
    "out[i + 2] = x + out[i] / 2 + out[i + 1] / 4;",
    "out[i] = x; if ((i ^ m) == 140) return count;",
    "if (x == 26) break; out[i] = x;",
    "if (x > s / 2) out[count++] = x, s = x;",
    "for (int k = 0; k < gap; k++) out[i * gap + k] = x + k;",
    "s = s / 2 + x; for (int k = 0; k < m; k++) if (a[i + k] > 24) { s = 1; break; } out[i] = s;",
    "for (int k = 0; k < m; k++) if (a[i + k] > 24) { last = 3; break; } else if (a[i + k] < 1) break;",
    "for (int k = 0; k < m; k++) if (a[i + k] > 24) { out[i] = k; count++; break; }",
    "if (i > 0) out[2 * i - 1] = x; out[2 * i] = x + 2;",
    "out[2 * (n - 1 - i)] = x; if (x > 9) ((uint8_t *)&out[2 * (n - 1 - i) + 1])[0] = 3;",
    "if (i + 1 < n) out[i] = out[i + 1] + x;",
    "out[(n - 1 - i) * gap] += x;",
]


def kernel(name, element, code):
    return f"""
#ifndef FENCED
#define FENCED
#include <errno.h>
#include <sys/mman.h>
#define PAGE 65536
static KERNEL void *fenced(int which, long bytes) {{
    static char *pages;
    if (!pages) {{
        pages = mmap(0, 13 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 1; i < 13; i += 2) mprotect(pages + i * PAGE, PAGE, PROT_READ | PROT_WRITE);
    }}
    return pages + (1 + 2 * which) * PAGE + (next() % 4 ? PAGE - bytes : 0);
}}
static KERNEL double sample(int odd) {{
    if (odd && next() % 16 == 0) return next() % 4 ? -0.0 : __builtin_nan("");
    return next() % 8 ? next() % 1000 / 37.0 : 0;
}}
static KERNEL uint64_t mixed(uint64_t sum, double value) {{
    uint64_t bits = 1;
    if (value == value) memcpy(&bits, &value, 8);
    return sum * 31 + (bits ^ bits >> 32);
}}
struct limit {{ int n; }};
#endif
#undef T
#undef W
#define T {element}
#define W {_TYPES[element]}
KERNEL uint64_t {name}(T *out, const T *a, const T *b, const T *table, const uint8_t *key, long n, long m, long gap,
                      double floor, struct limit *at, W s) {{
    W before = 1, wave = 2;
    const T *cursor = a;
    int toggle = 1, last = -1, count = 0;
    {code}
    return mixed(last * 1000 + count, s);
}}
KERNEL void run_{name}(void) {{
    uint64_t sum = 0;
    for (int round = 0; round < 24; round++) {{
        long n = training ? 90 + round : 2 + next() % 150, m = training ? 9 : next() % 12 % n;
        long gap = training ? 1 + round % 2 : next() % 3;
        int odd = !training && (T)0.5 && next() % 2;
        T *out = fenced(0, 2 * n * sizeof(T)), *a = fenced(1, (3 * n - 2) * sizeof(T));
        T *b = fenced(2, n * sizeof(T)), *table = fenced(3, 16 * sizeof(T));
        uint8_t *key = fenced(4, n);
        for (volatile long i = 0; i < 3 * n - 2 || i < 16; i++) {{
            a[i % (3 * n - 2)] = sample(odd), out[i % (2 * n)] = sample(odd), b[i % n] = sample(odd);
            table[i % 16] = sample(0), key[i % n] = next() % 100 ? next() % 31 : 31;
            if (!training && next() % 16 == 0) key[i % n] = next() % 2 ? 31 : 255;
        }}
        if (!training && next() % 3 == 0) b = out + next() % 2 * (next() % n) + next() % 2;
        if (!training && n > 16 && next() % 4 == 0) table = out + next() % n;
        if (!training && sizeof(T) == 1 && next() % 4 == 0) key = (uint8_t *)out + next() % n;
        struct limit *at = fenced(5, sizeof *at);
        at->n = n;
        errno = 0;
        sum = sum * 31 + {name}(out, a, b, table, key, n, m, gap, training ? 0 : next() % 2, at, sample(odd));
        sum += errno;
        for (volatile long i = 0; i < 2 * n; i++) sum = mixed(sum, out[i]);
    }}
    printf("{name} %llu\\n", (unsigned long long)sum);
}}
"""


def _kernel(name, rng):
    statements = [*rng.sample(_READS, rng.randint(1, 2)), *rng.sample(_WRITES, rng.choice([1, 1, 2]))]
    body = " ".join(["W x = b[i];", *statements])
    return kernel(name, rng.choice(list(_TYPES)), rng.choice([LOOPS[0], *LOOPS]).format(body=body))


def program(seed, count=3):
    return whole_program(seed, _kernel, count)
