/* Counts lines and words, as wc does. */
#include "loop.h"

KERNEL unsigned kernel(const char *text) {
    unsigned lines = 0, words = 0;
    int in_word = 0;
    for (char letter; (letter = *text); text++) {
        if (letter == '\n')
            lines++;
        if (letter == ' ' || letter == '\n' || letter == '\t')
            in_word = 0;
        else if (!in_word)
            in_word = 1, words++;
    }
    return lines << 16 | words;
}

static char text[4097];

static unsigned run(void) {
    for (int at = 0; at < 4096; at++)
        text[at] = "etaoinshrdlucmfwypvbgkqjx     \t\n"[next_random() & 31];
    unsigned sum = 0;
    for (int round = 0; round < 12; round++)
        sum = sum * 31 + kernel(text + (next_random() & 1023));
    return sum;
}
