/* Notes which store last wrote each byte, and when. The clock counts the accesses that are watched. */
#include <stdint.h>

/* Every access is followed at first, and after that only bursts of them. */
enum { BYTES = 1 << 16, ALWAYS = 1 << 18, PERIOD = 1 << 18, BURST = 1 << 13 };

static struct write {
    uint64_t time;
    uint32_t page;
    uint32_t store;
} last_write[BYTES];
static uint64_t now;

static inline int is_sampled(void) { return ++now < ALWAYS || now % PERIOD < BURST; }

static inline void note_write(uint64_t address, uint64_t size, uint32_t store) {
    for (uint64_t byte = address; byte < address + size; byte++)
        last_write[byte % BYTES] = (struct write){now, byte / BYTES, store};
}

/* Its time is 0 unless it came after `since`. */
static inline struct write write_of(uint64_t byte, uint64_t since) {
    struct write write = last_write[byte % BYTES];
    return write.page == (uint32_t)(byte / BYTES) && write.time > since ? write : (struct write){0};
}
