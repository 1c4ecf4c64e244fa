/* The harness of the libraries that library.py writes. Its second argument is the library. */
#include <dlfcn.h>
#include <fenv.h>

#include "harness.h"

static u64 (*kernel)(const char *text, unsigned char *elements, double x, double y, u64 k);

static double number(void) {
    if (now_and_then(8)) return __builtin_bit_cast(double, awkward());
    return training ? next() % 1000 : (int64_t)awkward() / (double)(next() % 2 ? 1024 : 1000);
}

static void one_round(int round) {
    static const char *const formats[] = {"%g", "%.3f ", "%.17g,12", " %e", "%.0f", "%.25f", "%a"};
    static unsigned char elements[40 * 300];
    for (int call = 0; call < 8; call++) {
        char text[400];
        snprintf(text, sizeof text, formats[training ? 0 : next() % 7], number());
        for (int i = 0; i < sizeof elements; i += 4) elements[i] = next();
        double x = number(), y = number();
        if (now_and_then(8)) fesetround(next() % 2 ? FE_UPWARD : FE_TOWARDZERO);
        sum = sum * 31 + kernel(text, elements, x, y, training ? 1039 : awkward());
        fesetround(FE_TONEAREST);
    }
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[2], RTLD_NOW);
    if (!library) return 1;
    kernel = dlsym(library, "kernel");
    run_rounds(argv[1]);
}
