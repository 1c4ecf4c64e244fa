/* Takes the readings that a learned selector decides by, and in training, the samples that it learns from.
   cloning/learned.py is the other side. */
#include "clones.h"
#include "events.h"
#include "ticks.h"

enum { READING_PERIOD = 64, LONGEST_RUN = 64, RUN_MICROSECONDS = 20 };

struct learned { /* one for each thread; the dispatcher comes here when `countdown` is 0 */
    int64_t countdown;
    void *current;
    int64_t number;                                            /* of `current` */
    int64_t read_number, read_ticks, read_events[MOST_EVENTS]; /* of the last call that was timed */
    int64_t ticket, timing, began, timed_number;
    long long events[MOST_EVENTS];
    int64_t run, feature_count, *sheet; /* in training */
    const struct clones *clones;
    int64_t features[];
};
_Static_assert(sizeof(struct learned) == 45 * 8, "cloning/learned.py makes room for it");

static int64_t start_timing(struct learned *state) {
    state->timing = 1, state->timed_number = state->number;
    hotpave_read_events(state->events);
    state->began = hotpave_ticks();
    return ++state->ticket;
}

static void stop_timing(struct learned *state) {
    state->read_ticks = hotpave_clamp(hotpave_ticks() - state->began, 1, INT64_MAX);
    state->read_number = state->timed_number, state->timing = 0;
    long long events[MOST_EVENTS];
    hotpave_read_events(events);
    for (int event = 0; event < HOTPAVE_EVENTS; event++) state->read_events[event] = events[event] - state->events[event];
}

/* A sheet is the number of samples offered, then the samples: clone, ticks, calls stood for, and features. */
static void keep_sample(const struct learned *state) {
    int64_t index = __atomic_fetch_add(state->sheet, 1, __ATOMIC_RELAXED);
    /* Once the sheet is full, every sample so far has the same chance to be on it. */
    if (index >= HOTPAVE_SAMPLES && (index = hotpave_scatter(index, index + 1)) >= HOTPAVE_SAMPLES) return;
    int64_t *sample = state->sheet + 1 + index * (3 + state->feature_count);
    sample[0] = state->read_number, sample[1] = state->read_ticks, sample[2] = state->run;
    for (int64_t i = 0; i < state->feature_count; i++) sample[3 + i] = state->features[i];
}

/* In training, a clone drawn at random serves a run of calls. The last is timed, when the clone is warm. */
static void start_run(struct learned *state) {
    const struct clones *clones = state->clones;
    state->current = clones->usable[hotpave_scatter(hotpave_ticks() + state->ticket, clones->usable_count)];
    for (state->number = 0; clones->all[state->number].code != state->current;) state->number++;
    int64_t fitting = state->read_ticks ? hotpave_microseconds(RUN_MICROSECONDS) / state->read_ticks : 1;
    state->run = hotpave_clamp(fitting, 1, LONGEST_RUN);
    state->countdown = state->run - 1;
}

/* A call that nests, throws or is variadic is closed by the next call instead. */
void hotpave_learned_close(struct learned *state, int64_t ticket) {
    if (ticket != state->ticket || !state->timing) return;
    stop_timing(state);
    if (!state->sheet) return (void)(state->countdown = READING_PERIOD - 1);
    keep_sample(state);
    start_run(state);
}

int64_t hotpave_learned_open(struct learned *state) {
    if (!state->timing) return start_timing(state);
    hotpave_learned_close(state, state->ticket);
    return 0;
}

int64_t hotpave_learned_train(struct learned *state, const struct clones *clones, int64_t *sheet,
                              const int64_t *features, int64_t feature_count) {
    state->clones = clones, state->sheet = sheet, state->feature_count = feature_count;
    if (!state->current) start_run(state);
    if (!state->timing)
        for (int64_t i = 0; i < feature_count; i++) state->features[i] = features[i];
    return hotpave_learned_open(state);
}
