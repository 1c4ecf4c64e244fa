/* Compares the fast paths for text with the C library on random cases. Usage: conversions SEED ROUNDS.
   Prints the percentage of cases that each fast path took, or else the first case that differs. */
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool try_snprintf(int *, char *, size_t, const char *, ...);
bool try_sscanf(int *, const char *, const char *, ...);
bool try_strtol(long *, const char *, char **, int);
bool try_strtod(double *, const char *, char **);
bool try_strtof(float *, const char *, char **);

static uint64_t state;
static uint64_t next(void) {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9, z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}
#define PICK(...) ((const char *[]){__VA_ARGS__}[next() % (sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))])
#define ADD(text, ...) sprintf(text + strlen(text), __VA_ARGS__)
#define CHECK(same, ...) \
    if (!(same)) printf(__VA_ARGS__), exit(1)

/* The exception flags and errno that a call leaves behind. */
#define EFFECTS(call) (feclearexcept(FE_ALL_EXCEPT), errno = 77, (call), fetestexcept(FE_ALL_EXCEPT) << 8 | errno)
enum { NO_EFFECTS = 77 };

static long integer(void) {
    uint64_t value = next() % 2 ? next() >> next() % 64 : (uint64_t)pow(10, next() % 20) + next() % 3 - 1;
    return next() % 9 == 0 ? next() % 2 << 63 : next() % 3 ? value : -value;
}

static double real(void) {
    union { uint64_t bits; double number; } any = {next()};
    double ten = pow(10, (int)(next() % 50) - 22), sign = next() % 4 ? 1 : -1;
    switch (next() % 8) {
    case 0: return any.number;
    case 1: return integer();
    case 2: return sign * ldexp(next() >> next() % 64, -(int)(next() % 24)); /* Ties. */
    case 3: return sign * nextafter(ten, next() % 2 ? 0 : INFINITY);
    case 4: return sign * ten * (1 - 5 * pow(10, -(int)(next() % 18))); /* Rounds up to a power of ten. */
    case 5: return sign * (double[]){0, 0, INFINITY, NAN, 5e-324, 0.5, ten}[next() % 7];
    case 6: return sign * (next() % 1000000) / 1000;
    default: return sign * ten * (next() >> 11) / 0x1p53;
    }
}

static bool printing(void) {
    static char ours[2048], theirs[2048], long_word[901];
    memset(long_word, 'w', 900);
    char format[200] = "";
    long words[9] = {0}, *word = words;
    double reals[3] = {real(), real(), real()};
    for (int field = next() % 2 ? 1 : next() % 4; field--;) {
        ADD(format, "%s%%", PICK("", "", " ", "x=", "%%", "\n\xc3\xa9"));
        while (next() % 3 == 0) ADD(format, "%s", next() % 20 ? PICK("-", "0", "+", " ") : PICK("#", "'"));
        if (next() % 9 == 0) ADD(format, "*"), *word++ = next() % 150 - 9;
        else if (next() % 3 == 0) ADD(format, "%d", (int)(1 + next() % 30));
        if (next() % 9 == 0) ADD(format, ".*"), *word++ = next() % 80 - 9;
        else if (next() % 2) ADD(format, ".%.0d", (int)(next() % 21));
        int kind = next() % 8;
        if (kind < 3) ADD(format, "%s%s", PICK("", "", "l", "ll", "z", "j", "t", "h", "hh"), PICK("d", "d", "i", "u", "x", "X", "o")), *word++ = integer();
        else if (kind < 6) ADD(format, "%s%s", PICK("", "l"), PICK("f", "f", "f", "g", "g", "g", "e", "e", "E", "G", "a"));
        else if (kind < 7) ADD(format, "c"), *word++ = next() % 256;
        else ADD(format, "s"), *word++ = (long)PICK("", "a", "some words", "\xff\xfe", 0, long_word + next() % 900);
    }
#define ARGUMENTS words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8], reals[0], reals[1], reals[2]
    size_t size = next() % 8 ? 2000 : next() % 30;
    memset(ours, 1, sizeof ours), memset(theirs, 1, sizeof theirs);
    int length, expected = 0;
    bool done;
    int effects = EFFECTS(done = try_snprintf(&length, ours, size, format, ARGUMENTS));
    CHECK(effects == (done ? EFFECTS(expected = snprintf(theirs, size, format, ARGUMENTS)) : NO_EFFECTS), "effects of '%s'\n", format);
    CHECK((!done || length == expected) && !memcmp(ours, theirs, sizeof ours), "'%s' of %a gave '%.99s', not '%.99s'\n", format, reals[0], ours, theirs);
    return done;
}

static void add_number(char *text, bool is_real) {
    ADD(text, "%s", PICK("", "", "", "", "", " ", "\t\n", "+", " 0", "-", "000"));
    int kind = next() % 8;
    if (kind == 0) for (int n = next() % 9; n--;) ADD(text, "%s", PICK("0", "1", "9", "00000", "98765", ".", "e", "E", "-", "+", "x", ",", "inf", "\xa0"));
    else if (!is_real || kind == 1) ADD(text, "%ld", integer());
    else if (kind == 2) ADD(text, "%lu.5", (1ul << (next() % 2 ? 52 : 23)) + next() % 1000); /* Ties. */
    else if (kind == 3) ADD(text, "%lue%d", next() >> next() % 64, (int)(next() % 64) - 32);
    else ADD(text, PICK("%.*g", "%.*g", "%.*e", "%.*f"), (int)(next() % 20), fmod(real(), 1e40));
}

#define READER(name, type, is_real, ...)                                                                     \
    static bool name##_agrees(void) {                                                                        \
        char text[400] = "", *our_end = 0, *their_end = 0;                                                   \
        add_number(text, is_real), ADD(text, "%s", PICK("", "", " 1", ",2", ".", "e", "e+", "x1", "b1"));    \
        int base = (int[]){10, 10, 10, 0, 16}[next() % 5];                                                   \
        type ours, theirs;                                                                                   \
        bool done;                                                                                           \
        int effects = EFFECTS(done = try_##name(&ours, text, &our_end __VA_ARGS__));                         \
        int wanted = done ? EFFECTS(theirs = name(text, &their_end __VA_ARGS__)) : NO_EFFECTS;               \
        CHECK(effects == wanted, "effects of " #name " of '%s'\n", text);                                    \
        if (!done) return false;                                                                             \
        CHECK(!memcmp(&ours, &theirs, sizeof ours) && our_end == their_end, #name " of '%s'\n", text);       \
        return true;                                                                                         \
    }
READER(strtol, long, false, , base)
READER(strtod, double, true)
READER(strtof, float, true)

static bool scanning(void) {
    char text[1000] = "", format[200] = "", ours[4][1000], theirs[4][1000];
    for (int field = next() % 4; field--;) {
        int kind = next() % 6;
        ADD(format, "%%%s", next() % 9 ? "" : "*");
        if (kind < 2) ADD(format, "%s%s", PICK("", "", "l", "ll", "z", "h"), PICK("d", "d", "u", "i")), add_number(text, false);
        else if (kind < 4) ADD(format, "%s%s", PICK("", "l"), PICK("f", "e", "g")), add_number(text, true);
        else ADD(format, "%s", PICK("s", "3s", "20s", "c", "n", "2d")), ADD(text, "%s", PICK("a", " word", "", "long-word", "\xa0z"));
        const char *gap = PICK(" ", " ", ",", " : ", "\n");
        ADD(format, "%s", next() % 4 ? gap : ""), ADD(text, "%s", next() % 9 ? gap : "");
    }
    memset(ours, 1, sizeof ours), memset(theirs, 1, sizeof theirs);
    int count, expected = 0;
    bool done;
    int effects = EFFECTS(done = try_sscanf(&count, text, format, ours[0], ours[1], ours[2], ours[3]));
    int wanted = done ? EFFECTS(expected = sscanf(text, format, theirs[0], theirs[1], theirs[2], theirs[3])) : NO_EFFECTS;
    CHECK(effects == wanted, "effects of '%s' on '%s': %x, not %x\n", format, text, effects, wanted);
    CHECK((!done || count == expected) && !memcmp(ours, theirs, sizeof ours), "'%s' on '%s'\n", format, text);
    return done;
}

int main(int argc, char **argv) {
    state = strtoull(argv[1], 0, 10);
    long rounds = atol(argv[2]);
    if (!setlocale(LC_ALL, "")) return 2;
    bool (*const trials[])(void) = {printing, scanning, strtol_agrees, strtod_agrees, strtof_agrees};
    for (int trial = 0; trial < 5; trial++) {
        long taken = 0;
        for (long round = 0; round < rounds; round++) {
            if (round % 100 < 4) fesetround((int[]){FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST}[round % 100]);
            taken += trials[trial]();
        }
        printf("%ld\n", 100 * taken / rounds);
    }
}
