/* Writes a table of numbers as text, counts its words a byte at a time, and reads the numbers back. */
#include "case.h"
enum { ROWS = 1000 };

KERNEL void write_table(FILE *file) {
    for (int row = 0; row < ROWS; row++) fprintf(file, "%d %.3f\n", row, rng() / 4096.0);
}

KERNEL uint64_t count_words(FILE *file) {
    uint64_t words = 0;
    for (int byte, last = ' '; (byte = getc(file)) != EOF; last = byte) words += byte > ' ' && last <= ' ';
    return words;
}

KERNEL uint64_t read_table(FILE *file) {
    char line[80], *rest;
    uint64_t sum = 0;
    while (fgets(line, sizeof line, file)) {
        sum += strtol(line, &rest, 10);
        sum += strtod(rest, 0) * 1000;
    }
    return sum;
}

static uint64_t run(long rounds) {
    uint64_t sum = 0;
    for (long r = 0; r < rounds * 5; r++) {
        FILE *file = fmemopen(0, ROWS * 32, "w+");
        write_table(file);
        rewind(file);
        sum += count_words(file);
        rewind(file);
        sum = sum * 31 + read_table(file);
        fclose(file);
    }
    return sum;
}
