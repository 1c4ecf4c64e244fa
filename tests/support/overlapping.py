"""The frame of random programs whose loops work on a struct, and on arrays that may overlap it.

With seed 1 nothing overlaps and the value 7 is rare in the input. Other seeds mix overlaps, inputs full of 7s
and loops that never start.
"""

KERNELS = 8

_HEAD = r"""
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef %(field)s field;
typedef %(element)s element;
struct state { field a, b, c, mode, d; };
struct context { struct state *state; element *out, *cursor; uint32_t position; uint8_t index; };
field total, scale = 3;

static void meddle(struct state *s) { s->a += s->b + total, s->c ^= 5, scale++, errno = 0; }
void (*volatile opaque)(struct state *) = meddle;
static uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base) result = (exponent & 1 ? result * base : result) %% 1000003;
    return result;
}
__attribute__((noinline)) uint64_t stir(uint64_t x) { return x * x / (x %% 13 + 1); }
"""

_MAIN = r"""
static uint64_t noise;
static uint32_t next(void) { return (noise = noise * 6364136223846793005u + 1442695040888963407u) >> 33; }

int main(int argc, char **argv) {
    enum { SIZE = 1 << 14 };
    int seed = atoi(argv[1]);
    uint8_t *pool = aligned_alloc(4096, SIZE), *bytes = malloc(512);
    noise = seed;
    for (unsigned k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        uint64_t sum = 0;
        for (int i = 0; i < SIZE; i++) pool[i] = next();
        for (int round = 0; round < 40; round++) {
            int lost = seed == 1 ? 0 : next() & next(), sevens = lost & 1 ? 1 + next() % 3 : 90;
            long n = lost & 2 ? next() % 3 : 100 + next() % 100;
            struct state *s = (struct state *)(pool + (lost & 4 ? 8192 - 8 * (next() % 4) : 8000));
            struct state *t = lost & 8 ? s : (struct state *)(pool + 64);
            element *out = lost & 16 ? (element *)s - next() % 220 : (element *)(pool + 1024);
            element *in = lost & 32 ? (element *)s - next() % 220 : (element *)(pool + 12288);
            struct context c = {lost & 64 ? s : (struct state *)pool, out, out, next() % 8};
            for (int i = 0; i < 512; i++) bytes[i] = next() % sevens ? 8 + next() % 200 : 7;
            s->mode = lost & 128 ? next() % 2 : 0, c.index = lost & 256 ? next() : 0, errno = 0;
            sum = sum * 31 + kernels[k](s, t, &c, out, in, bytes, n);
            sum = sum * 31 + errno + total + c.position + (c.cursor - out);
        }
        for (int i = 0; i < SIZE; i++) sum = sum * 31 + pool[i];
        printf("%u %llu\n", k, (unsigned long long)sum);
    }
}
"""

_PARAMETERS = (
    "struct state *s, struct state *t, struct context *c, element *out, element *in, uint8_t *bytes, long n"
)
_LOOPS = (
    "for (long i = 0; i < n; i++)",
    "for (int i = 0; i < n; i++)",
    "for (unsigned i = 0; i < n; i += 2)",
    "for (long i = n - 1; i >= 0; i--)",
    "for (long i = 0; i < n && bytes[i + 1] + bytes[i] != 14; i++)",
)


def program(random, statements):
    """`statements(random)` gives a loop body, which may use the parameters, `i`, `x`, `k` and `sum`."""
    field = random.choice(("uint8_t", "uint16_t", "uint32_t", "uint64_t"))
    text = _HEAD % {"field": field, "element": random.choice(("uint8_t", field))}
    for number in range(KERNELS):
        body = "\n        ".join(statements(random))
        text += f"""
__attribute__((noinline)) uint64_t kernel{number}({_PARAMETERS}) {{
    uint64_t sum = 0, k = n;
    {random.choice(_LOOPS)} {{
        uint64_t x = bytes[i];
        {body}
    }}
    return sum + k;
}}
"""
    names = ", ".join(f"kernel{number}" for number in range(KERNELS))
    return f"{text}\nuint64_t (*volatile kernels[])({_PARAMETERS}) = {{{names}}};\n{_MAIN}"
