/* A simulated branch predictor that all branches share: a hashed perceptron over the global history.
   The probes in profile/control.py count `hotpave_clock` down, and call here while it is negative. */
#include <stdint.h>

enum { TABLES = 8, INDEX_BITS = 15, THRESHOLD = 14, BURST = 1 << 15, LONGEST_PAUSE = 32 };

struct outcomes {
    uint64_t runs, taken, mispredicted, own_history;
};
typedef unsigned __int128 history_t;

extern uint64_t hotpave_counters[] __attribute__((visibility("hidden")));
int64_t hotpave_clock;
static uint64_t bursts;
static int8_t weights[TABLES][1 << INDEX_BITS];
static __thread __attribute__((tls_model("initial-exec"))) history_t global_history;

static uint64_t mix(uint64_t bits) { return (bits ^ bits >> 29) * 0x9e3779b97f4a7c15; }

/* Table t knows the branch and its last 2^t outcomes of history; table 0 knows the branch alone. */
static int mispredicts(uint64_t branch, history_t history, int taken) {
    int8_t *chosen[TABLES];
    int sum = 0;
#pragma unroll
    for (int t = 0; t < TABLES; t++) {
        history_t recent = t ? history & ~(history_t)0 >> (128 - (1 << t)) : 0;
        chosen[t] = &weights[t][mix(branch + (uint64_t)recent + mix(recent >> 64)) >> (64 - INDEX_BITS)];
        sum += *chosen[t];
    }
    int step = taken ? 1 : -1;
    if (sum * step <= THRESHOLD)
        for (int t = 0; t < TABLES; t++)
            if (*chosen[t] != 127 * step) *chosen[t] += step;
    return (sum >= 0) != taken;
}

static uint64_t identity(const struct outcomes *seen) { return mix((const uint64_t *)seen - hotpave_counters + 1); }

/* Pauses grow, so that a short run is seen nearly whole, and vary, so that they keep step with no loop. */
static void end_burst_if_due(void) {
    if (hotpave_clock > -BURST) return;
    uint64_t mean = ++bursts < 4 * LONGEST_PAUSE ? bursts * BURST / 4 : LONGEST_PAUSE * BURST;
    hotpave_clock = mean / 2 + (mix(bursts) >> 32) % (mean + 1);
}

/* A switch is predicted one bit of its successor's number at a time. */
void hotpave_watch_branch(struct outcomes *seen, uint32_t successor, uint32_t bits) {
    int wrong = 0;
    for (uint64_t known = 1; bits--;) {
        int bit = successor >> bits & 1;
        wrong |= mispredicts(identity(seen) * known, global_history, bit);
        global_history = global_history << 1 | bit;
        known = known * 2 + bit;
    }
    seen->runs++;
    seen->taken += successor == 0;
    seen->mispredicted += wrong;
    end_burst_if_due();
}

/* The processor never sees a select's outcome, so it must not help to predict the real branches. */
void hotpave_watch_choice(struct outcomes *seen, uint32_t taken) {
    seen->mispredicted += mispredicts(identity(seen), seen->own_history, taken);
    seen->own_history = seen->own_history << 1 | taken;
    seen->runs++;
    seen->taken += taken;
    end_burst_if_due();
}
