/* Hashes the bytes that are below a limit. Where few are, a branch is best; where half are, a select is.
   Arguments: a seed, then for each phase a limit, a length and the megabytes to read.
   Prints each phase's seconds on stderr. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BYTES = 1 << 20 };
static unsigned char bytes[BYTES];

unsigned long hash_below(const unsigned char *data, int length, int limit) {
    unsigned long hash = 1;
    for (int i = 0; i < length; i++) hash = data[i] < limit ? hash * 0x100000001b3 + data[i] : hash;
    return hash;
}

int main(int count, char **arguments) {
    srand(atoi(arguments[1]));
    for (int i = 0; i < BYTES; i++) bytes[i] = rand() >> 8;
    unsigned long total = 0;
    for (char **phase = arguments + 2; phase + 2 < arguments + count; phase += 3) {
        int limit = atoi(phase[0]), length = atoi(phase[1]);
        clock_t began = clock();
        for (long read = 0; read < atol(phase[2]) << 20; read += length)
            total += hash_below(bytes + read % (BYTES - 2 * length), length + rand() % (length / 4), limit);
        fprintf(stderr, "%f\n", (double)(clock() - began) / CLOCKS_PER_SEC);
    }
    printf("%lu\n", total);
}
