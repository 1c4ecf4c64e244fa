/* The adaptive selector. Each thread has its own state, so nothing is shared and nothing is locked.
   A signal handler that interrupts the selector gets the clone that is serving, and changes nothing.

   Calls are cut into chunks, each served by one clone. A contest is a series of rounds, in which every clone
   that is still in it gets a chunk; one that falls clearly behind is dropped. The winner then serves until
   the pace of the calls changes, or until it is time to look again. versions/adaptive.py is the other side. */
#include "ticks.h"

enum {
    LONGEST_CHUNK = 256, /* calls: this many may pass unwatched when they suddenly become long */
    CHUNK_MICROSECONDS = 40,
    WINDOW_MICROSECONDS = 200, /* over which the winner's pace is taken */
    MOST_ROUNDS = 48,
    WORST_ROUND = 150, /* the penalty for 1.8 times the round's best; an interrupt costs no more */
    CLEAR_LEAD = 400,
    REST = 100,        /* the winner serves this many times as long as its contest took */
    INCOME = 64,       /* contests that a change of pace starts may waste one part in this many of the time, */
    SAVINGS_MICROSECONDS = 10000 /* and this much at once */
};

struct contender {
    int64_t ticks, penalty; /* in this round, and over the contest; -1 once it is dropped */
};

struct adaptive { /* the dispatcher reads the first two fields, and comes here when `countdown` is 0 */
    int64_t countdown;
    void *current;
    int64_t busy, settled, count, period, chunks;
    int64_t began, timing, last_call_is_next;          /* the chunk */
    int64_t round, round_began, first, turn, serving;  /* the contest */
    int64_t contest_began, next_contest, debt;
    int64_t window_ticks, window_calls, pace, surprises;
    struct contender contenders[];
};
_Static_assert(sizeof(struct adaptive) == 22 * 8, "versions/adaptive.py makes room for it");

static int64_t calls_in(int64_t microseconds, int64_t calls, int64_t ticks) {
    return hotpave_clamp(hotpave_microseconds(microseconds) * calls / (ticks > 0 ? ticks : 1), 1, LONGEST_CHUNK);
}

static void start_round(struct adaptive *state, int64_t now) {
    /* A fixed order could fall in step with a pattern in the calls. */
    state->first = hotpave_scatter(state->chunks, state->count);
    state->turn = 0, state->round_began = now;
}

static void start_contest(struct adaptive *state, int64_t count, int64_t now) {
    for (int64_t i = 0; i < count; i++) state->contenders[i].penalty = 0;
    state->period = hotpave_clamp(state->period * CHUNK_MICROSECONDS / WINDOW_MICROSECONDS, 1, LONGEST_CHUNK);
    state->settled = state->round = 0, state->count = count, state->contest_began = now;
    start_round(state, now);
}

/* Gives out the round's penalties, and returns the leader. */
static int64_t score_round(struct adaptive *state, int64_t now) {
    struct contender *all = state->contenders, *end = all + state->count, *leader = 0;
    int64_t best = INT64_MAX, running = 0;
    for (struct contender *each = all; each < end; each++)
        if (each->penalty >= 0 && each->ticks < best) best = each->ticks;
    for (struct contender *each = all; each < end; each++) {
        if (each->penalty < 0) continue;
        each->penalty += hotpave_clamp(512 * (each->ticks - best) / (each->ticks + best + 1), 0, WORST_ROUND);
        state->debt += hotpave_clamp(each->ticks - best, 0, 16 * best), running++;
        if (!leader || each->penalty < leader->penalty) leader = each;
    }
    state->period = calls_in(CHUNK_MICROSECONDS, state->period * running, now - state->round_began);
    return leader - all;
}

static void end_round(struct adaptive *state, int64_t now) {
    int64_t leader = score_round(state, now), left = 0;
    /* What the leader has lost itself shows how noisy the timings are. */
    int64_t limit = 2 * state->contenders[leader].penalty + CLEAR_LEAD;
    for (struct contender *each = state->contenders; each < state->contenders + state->count; each++) {
        if (each->penalty > limit) each->penalty = -1;
        left += each->penalty >= 0;
    }
    if (left > 1 && ++state->round < MOST_ROUNDS) return start_round(state, now);
    state->settled = 1, state->serving = leader;
    state->next_contest = now + REST * (now - state->contest_began);
    state->window_ticks = state->window_calls = state->pace = state->surprises = 0;
}

static void next_turn(struct adaptive *state, int64_t now) {
    while (!state->settled) {
        if (state->turn >= state->count) {
            end_round(state, now);
            continue;
        }
        state->serving = (state->first + state->turn++) % state->count;
        if (state->contenders[state->serving].penalty >= 0) return;
    }
}

/* Takes in one of the winner's chunks, and says whether the calls have changed their pace. */
static int pace_has_changed(struct adaptive *state, int64_t ticks) {
    state->debt = hotpave_clamp(state->debt - ticks / INCOME, 0, INT64_MAX);
    state->window_ticks += ticks, state->window_calls += state->period;
    state->period = calls_in(WINDOW_MICROSECONDS, state->period, ticks);
    if (state->window_ticks < hotpave_microseconds(WINDOW_MICROSECONDS)) return 0;
    int64_t pace = 64 * state->window_ticks / state->window_calls;
    state->window_ticks = state->window_calls = 0;
    if (!state->pace) state->pace = pace;
    int usual = 4 * pace < 5 * state->pace && 4 * state->pace < 5 * pace;
    state->surprises = usual ? 0 : state->surprises + 1;
    return state->surprises >= 3 && state->debt < hotpave_microseconds(SAVINGS_MICROSECONDS);
}

/* The calls within a chunk may nest, so a chunk may have been closed already. */
void hotpave_adaptive_close(struct adaptive *state, int64_t chunk) {
    if (chunk != state->chunks || !state->timing) return;
    state->contenders[state->serving].ticks = hotpave_clamp(hotpave_ticks() - state->began, 1, INT64_C(1) << 48);
    state->timing = 0;
}

static int64_t open_chunk(struct adaptive *state, void *const *clones, int64_t count) {
    if (state->last_call_is_next) {
        state->last_call_is_next = 0;
        return state->chunks;
    }
    /* Calls that are variadic, end in a tail call or throw do not come back to their dispatcher. */
    hotpave_adaptive_close(state, state->chunks);
    int64_t now = hotpave_ticks();
    if (!state->chunks || (state->settled && (pace_has_changed(state, now - state->began) || now > state->next_contest)))
        start_contest(state, count, now);
    next_turn(state, now);
    state->current = clones[state->serving];
    state->chunks++, state->began = now, state->timing = !state->settled;
    if (state->settled || state->period == 1) {
        state->countdown = state->period - 1;
        return state->settled ? 0 : state->chunks;
    }
    state->countdown = state->period - 2, state->last_call_is_next = 1;
    return 0;
}

/* Sets `current` for this call, and returns the chunk to close after it, or 0. */
int64_t hotpave_adaptive_open(struct adaptive *state, void *const *clones, int64_t count) {
    if (!state->current) state->current = clones[0];
    if (state->busy) return 0;
    state->busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    int64_t chunk = open_chunk(state, clones, count);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    state->busy = 0;
    return chunk;
}
