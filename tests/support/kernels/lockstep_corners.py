"""Loops in which a lane that the original skips, or one that leaves an inner loop early, could spoil the others.

Run as `PROGRAM KERNEL`, or as `PROGRAM` to train all of them.
"""

from support.kernels.specialize import PRELUDE

CORNERS = {
    "inner_break": """
        for (long i = 0; i < n; i++) {
            s = s * 0.5f + a[i];
            for (int k = 0; k < 9 + from; k++) if (a[i + k] > 900) { s = 1; break; }
            out[i].x = s;
        }
        return s;""",
    "inner_value": """
        for (long i = 0; i < n; i++) {
            for (int k = 0; k < 9 + from; k++) if (a[i + k] > 900) { s = a[i + k]; break; }
            out[i].x = s;
        }
        return s;""",
    "negative_index": """
        for (int i = 0, j = (training ? -40 : -150) + from; i < n; i++, j = j + 1u) {
            if (j >= 0) out[j].x = a[i];
            out[j].y = a[i] / 3;
        }
        return 0;""",
    "negative_row": """
        int row = training ? from : -1 - from;
        for (long i = 0; i < n; i++) {
            if (a[i] * (row + 0.5f) > 300 && row >= 0) ((struct pair (*)[128])out)[row][i].x = a[i];
            ((struct pair (*)[128])out)[row][i].y = a[i] / 3;
        }
        return 0;""",
    "endless_beyond_the_exit": """
        unsigned long stop = training ? n : 13 + from;
        for (unsigned long i = 0; i < n; i++) {
            float x = i;
            for (unsigned long k = 0; k != stop - i; k++) x = x * 0.5f + 1;
            if (record(x, i == stop)) break;
            record(1, 0);
        }
        return 0;""",
    "unset_at_first": """
        float best;
        for (long i = 0; i < n; i++) { if (i == from || a[i] > 900) best = a[i]; out[i].x = i >= from ? best : 0; }
        return best;""",
}

_DRIVER = """
#define PLAIN __attribute__((optnone, noinline))
PLAIN static void run(double (*kernel)(struct pair *, const float *, long, int)) {
    static struct pair out[1024];
    static float a[200];
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < 200; i++) a[i] = next() % 1000;
        sum = sum * 31 + (long)kernel(out + 512, a, 64 + round, round % 3);
        for (int i = 0; i < 1024; i++) sum = sum * 31 + (long)(out[i].x + 3 * out[i].y);
    }
    printf("%llu\\n", (unsigned long long)sum);
}
"""


def corner_program():
    kernels = (
        f"KERNEL double {name}(struct pair *out, const float *a, long n, int from) {{"
        f" float s = 0; {body} }}\n"
        for name, body in CORNERS.items()
    )
    runs = (f'if (training || !strcmp(argv[1], "{name}")) run({name});\n' for name in CORNERS)
    return f"""{PRELUDE}
struct pair {{ float x, y; }};
static volatile uint64_t sum;
KERNEL int record(float x, int ends) {{ sum += (long)(x * 1000); return ends + (sum == 1); }}
{"".join(kernels)}{_DRIVER}
int main(int argc, char **argv) {{ training = argc < 2; {"".join(runs)} }}
"""
