/* Counts the reads that cannot be forwarded from one store. See profile/forwarding.py. */
#include "last_writes.h"

/* After this many accesses, a store has probably reached the cache. */
enum { RECENT = 48, WORD = 8 };

void hotpave_forwarding_write(uint64_t address, uint64_t size) {
    if (is_sampled()) note_write(address, size, 0);
}

/* The words are its runs, its blocked runs, and a count for each edge between two of its bytes.
   Only a copy has a target. */
void hotpave_forwarding_read(uint64_t address, uint64_t size, char *target, uint64_t *words) {
    if (!is_sampled()) return;
    uint64_t since = now > RECENT ? now - RECENT : 0;
    int blocked = 0;
    for (uint64_t offset = 1; offset < size; offset++) {
        struct write before = write_of(address + offset - 1, since), after = write_of(address + offset, since);
        if (before.time != after.time || before.store != after.store) words[1 + offset]++, blocked = 1;
    }
    words[0]++, words[1] += blocked;
    /* Once it is split, a copy stores words, which would block the next copy in turn. */
    for (uint64_t offset = 0; target && offset < size; offset += WORD)
        note_write((uint64_t)target + offset, size - offset < WORD ? size - offset : WORD, blocked ? offset : 0);
}
