"""A shared library that calls the C library, and notes errno and the exception flags after each call.

It is linked without libgcc and needs only old symbol versions. It has no floating-point arithmetic of its own,
which a compiler could move past the reading of the flags.
"""

from random import Random

from fuzz.cases import Case, File, expand

_WORDS = {
    "size": ["4", "12", "40", "300"],
    "format": ["%g", "%.3f", "%e", "%12.5g", "%.17g"],
    "base": ["10", "10", "0"],
}  # fmt: skip
_CALLS = [
    "bits(strtod(text, &end)) + (end - text)",
    "single_bits(strtof(text, 0))",
    "strtol(text, &end, <base>) + (end - text)",
    '({ double read = 0; int used = 0; sscanf(text, "%lf %n ", &read, &used) + bits(read) + used; })',
    '({ float read = 0; long more = 0; sscanf(text, "%f,%ld", &read, &more) + single_bits(read) + more; })',
    'snprintf(line, 2 + k % 60, "<format>", x) + line[1]',
    'snprintf(line, 64, "%s=%lu", text, k) + line[3]',
    "bits(fmod(x, y))",
    "lround(x)",
    "bits(ldexp(x, (int)k % 1100))",
    "(qsort(elements, k % 40, <size>, order), elements[0] * 3 + elements[40])",
    "({ u64 rest = 1; for (int j = 0; j < 200; j++) rest = (rest * 1000003 + elements[j]) % (k | 1); rest; })",
]
_FRAME = """\
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
typedef unsigned long u64;
#define bits(number) __builtin_bit_cast(u64, number)
#define single_bits(number) __builtin_bit_cast(unsigned, number)
#define NOTE(call) \\
    feclearexcept(FE_ALL_EXCEPT), errno = 77, sum += (call); \\
    sum = (sum * 131 + errno) * 67 + fetestexcept(FE_ALL_EXCEPT);
static int order(const void *a, const void *b) {{ return *(const unsigned char *)a - *(const unsigned char *)b; }}
u64 kernel(const char *text, unsigned char *elements, double x, double y, u64 k) {{
    char line[64] = "", *end; u64 sum = 0;
    {code}
    return sum;
}}
"""


def case(seed, machine):
    random = Random(seed)
    calls = random.sample(_CALLS, random.choice([1, 2, 3]))
    code = "\n    ".join(f"NOTE({expand(random, each, _WORDS)})" for each in calls)
    file = File("kernel.c", _FRAME.format(code=code), ("-O2", "-fPIC"))
    return Case((file,), "library.c", is_library=True, preloads=True)
