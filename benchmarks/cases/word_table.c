/* Cuts a text into words, tells keywords apart, and counts the other words in a hash table. */
#include "case.h"
enum { WORDS = 3000, TEXT = 1 << 18, BUCKETS = 1 << 12, LONGEST = 14 };

typedef struct Entry {
    struct Entry *next;
    long count;
    char word[LONGEST + 2];
} Entry;

static Entry *buckets[BUCKETS];

static int keyword(const char *word) {
    if (!strcmp(word, "while")) return 1;
    if (!strcmp(word, "return")) return 2;
    if (!strcmp(word, "else")) return 3;
    return strncmp(word, "pragma", 6) ? 0 : 4;
}

static Entry *entry_for(const char *word) {
    size_t length = strlen(word);
    Entry **bucket = &buckets[(length + word[0] * 961 + word[1] * 31 + word[length - 1] * 7919) % BUCKETS];
    for (Entry *entry = *bucket; entry; entry = entry->next)
        if (!strcmp(entry->word, word)) return entry;
    Entry *entry = calloc(1, sizeof *entry);
    strcpy(entry->word, word);
    entry->next = *bucket;
    return *bucket = entry;
}

KERNEL size_t cut(char *text, char **words) {
    size_t count = 0;
    while (*(text += strspn(text, " \t\n,;"))) {
        words[count++] = text;
        text += strcspn(text, " \t\n,;");
        if (*text) *text++ = 0;
    }
    return count;
}

KERNEL uint64_t tally(char **words, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        int kind = keyword(words[i]);
        sum += kind ? kind : ++entry_for(words[i])->count;
    }
    return sum;
}

static uint64_t run(long rounds) {
    static char lexicon[WORDS][LONGEST + 1] = {"while", "return", "else"}, text[TEXT], copy[TEXT];
    static char *words[TEXT / 2];
    for (int i = 3; i < WORDS; i++)
        for (int at = 2 + rng() % (LONGEST - 1); at--;) lexicon[i][at] = 'a' + rng() % 26;
    for (char *end = text; end < text + TEXT - 2 * LONGEST;)
        end += sprintf(end, rng() % 4 ? "%s " : "%s, ", lexicon[rng() % (1 + rng() % WORDS)]);
    uint64_t sum = 0;
    for (long r = 0; r < rounds * 4; r++) sum += tally(words, cut(memcpy(copy, text, TEXT), words));
    return sum;
}
