/* The harness of the kernels that floating.py writes.
 *
 * Training has positive numbers and zeros. Other seeds add negative zeros, extremes and NaNs, and for a kernel with
 * FENV_ACCESS the other rounding modes. */
#include <fenv.h>
#include <math.h>

#include "harness.h"

extern const struct { long width, keeps_errno, is_strict; } shape;
void kernel(void *out, void *a, void *b, long n, void *given, void *results, long *notes);

int raised(void) { return fetestexcept(FE_ALL_EXCEPT); }
void clear_raised(void) { feclearexcept(FE_ALL_EXCEPT); }

static double number(int odds) {
    static const double edges[] = {0, 0, 1, 0.5, 1e-40, 1e-310, 1e30, 1e300, INFINITY, NAN};
    if (odds && now_and_then(odds)) return edges[next() % 10] * (next() % 2 ? 1 : -1);
    return next() % 2 ? 0 : (1 + next() % 999) / 37.0;
}

static void *numbers(int which, long count, int odds) {
    void *array = fenced(which, count, shape.width);
    for (long i = 0; i < count; i++)
        if (shape.width == 4) ((float *)array)[i] = number(odds);
        else ((double *)array)[i] = number(odds);
    return array;
}

/* Neither C nor IEEE 754 says which NaN an operation gives. */
static void absorb_numbers(const void *array, long count) {
    for (long i = 0; i < count; i++) {
        double value = shape.width == 4 ? ((const float *)array)[i] : ((const double *)array)[i];
        if (value != value) value = 1234;
        absorb(&value, sizeof value);
    }
}

static void one_round(int round) {
    long n = training ? 200 + round : round < 20 ? round : next() % 290, notes[2] = {0};
    int odds = round % 2 ? 0 : 40;
    void *out = numbers(0, n, 0), *a = numbers(1, n, odds), *b = numbers(2, n, odds);
    void *given = numbers(3, 3, 2), *results = numbers(4, 2, 0);
    if (now_and_then(6)) b = out;
    if (shape.is_strict && now_and_then(2)) fesetround((int[]){FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}[next() % 3]);
    errno = 0, clear_raised();
    kernel(out, a, b, n, given, results, notes);
    sum += (shape.keeps_errno ? errno : 0) + (shape.is_strict ? raised() << 8 : 0);
    fesetround(FE_TONEAREST);
    absorb(notes, sizeof notes), absorb_numbers(results, 2), absorb_numbers(out, n);
}

int main(int argc, char **argv) { run_rounds(argv[1]); }
