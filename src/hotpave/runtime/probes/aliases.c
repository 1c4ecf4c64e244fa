/* Lets a load tell whose value it reads. See profile/aliases.py. */
#include "last_writes.h"

/* `store` is the label of its function's words, plus its number there. */
void hotpave_watch_store(uint64_t address, uint64_t size, uint32_t store) {
    if (is_sampled()) note_write(address, size, store);
}

/* The words are the load's runs and a count for each of the stores numbered from `first`. */
void hotpave_watch_load(uint64_t address, uint64_t size, uint64_t *previous, uint64_t *words, uint32_t first,
                        uint32_t stores) {
    if (!is_sampled()) return;
    uint32_t counted = stores;
    for (uint64_t byte = address; byte < address + size; byte++) {
        struct write write = write_of(byte, *previous);
        uint32_t store = write.store - first;
        if (write.time && store < stores && store != counted) words[1 + (counted = store)]++;
    }
    words[0]++;
    *previous = now;
}
