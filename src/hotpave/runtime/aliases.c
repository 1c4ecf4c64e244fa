/* Notes which store last wrote each byte, so that a load can tell whose value it reads. See profile/aliases.py. */
#include <stdint.h>

/* Every access is followed at first, and after that only bursts of them. */
enum { BYTES = 1 << 16, ALWAYS = 1 << 18, PERIOD = 1 << 18, BURST = 1 << 13 };

static struct write {
    uint64_t time;
    uint32_t page;
    uint32_t store; /* the index of its function's words, plus its number there */
} last_write[BYTES];
static uint64_t now;

static inline int is_sampled(void) { return ++now < ALWAYS || now % PERIOD < BURST; }

void hotpave_watch_store(uint64_t address, uint64_t size, uint32_t store) {
    if (!is_sampled()) return;
    for (uint64_t byte = address; byte < address + size; byte++)
        last_write[byte % BYTES] = (struct write){now, byte / BYTES, store};
}

/* The words are the load's runs and a count for each of the stores numbered from `first`. */
void hotpave_watch_load(uint64_t address, uint64_t size, uint64_t *previous, uint64_t *words, uint32_t first,
                        uint32_t stores) {
    if (!is_sampled()) return;
    uint32_t counted = stores;
    for (uint64_t byte = address; byte < address + size; byte++) {
        struct write write = last_write[byte % BYTES];
        uint32_t store = write.store - first;
        if (write.page == (uint32_t)(byte / BYTES) && write.time > *previous && store < stores && store != counted)
            words[1 + (counted = store)]++;
    }
    words[0]++;
    *previous = now;
}
