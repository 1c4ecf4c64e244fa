/* Finds a stream's frequent values in a few slots, as Misra and Gries do. profile/values.py reads the words. */
#include <stdint.h>

enum { SLOTS = 8 };

struct histogram {
    int64_t total, repeats, last, last_address, fits[3];
    struct {
        int64_t value, count;
    } slots[SLOTS];
};

void hotpave_watch_value(struct histogram *seen, int64_t value) {
    seen->repeats += seen->total && value == seen->last;
    seen->last = value;
    seen->total++;
    seen->fits[0] += value == (int8_t)value;
    seen->fits[1] += value == (int16_t)value;
    seen->fits[2] += value == (int32_t)value;
    int vacant = -1;
    for (int i = 0; i < SLOTS; i++) {
        if (seen->slots[i].value == value) {
            seen->slots[i].count++;
            return;
        }
        if (seen->slots[i].count <= 0) vacant = i;
    }
    if (vacant >= 0) {
        seen->slots[vacant].value = value;
        seen->slots[vacant].count = 1;
    } else {
        for (int i = 0; i < SLOTS; i++) seen->slots[i].count--;
    }
}

void hotpave_watch_stride(struct histogram *seen, int64_t address) {
    if (seen->last_address) hotpave_watch_value(seen, (uint64_t)address - seen->last_address);
    seen->last_address = address;
}
