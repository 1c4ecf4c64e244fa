/* Lets one run time many variants of many functions.

   A function's calls are cut into chunks of `period` calls. A schedule says which variant serves each chunk,
   and the CPU time from the chunk's first call to its last return is recorded. tune/trial.py is the other side. */
#include <stdint.h>
#include <time.h>

#include "syscall.h"

enum { WHOLE_RUN = 0, COUNT_CALLS = -1 }; /* the periods that mean something else */

struct sheet { /* in the counters' file */
    int64_t period, calls, processes, chunks, schedule[HOTPAVE_CHUNKS], nanoseconds[HOTPAVE_CHUNKS];
};

struct trial { /* the dispatcher reads the first two fields, and comes here when `countdown` is 0 */
    int64_t countdown;
    void *current;
    void *const *variants;
    int64_t sheet, open_chunk, began, seen, last_call_is_next;
};

extern uint64_t hotpave_counters[];
extern struct trial hotpave_trials[HOTPAVE_FUNCTIONS];

static struct sheet *sheet_of(const struct trial *trial) { return (struct sheet *)hotpave_counters + trial->sheet; }

static int64_t now(void) {
    struct timespec time;
    hotpave_syscall(__NR_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, (long)&time, 0, 0, 0, 0);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Chunks are numbered from 1 here. Recursion through other functions may have closed this one already. */
void hotpave_trial_close(struct trial *trial, int64_t chunk) {
    if (!chunk || chunk != trial->open_chunk) return;
    trial->open_chunk = 0;
    if (chunk <= HOTPAVE_CHUNKS) sheet_of(trial)->nanoseconds[chunk - 1] = now() - trial->began;
}

/* Returns the chunk that must be closed after this call, or 0. */
int64_t hotpave_trial_step(struct trial *trial) {
    struct sheet *sheet = sheet_of(trial);
    if (sheet->period == WHOLE_RUN || sheet->period == COUNT_CALLS) {
        trial->current = trial->variants[sheet->schedule[0]];
        if (sheet->period == WHOLE_RUN) trial->countdown = -1;
        sheet->calls++, sheet->processes += !trial->seen, trial->seen = 1;
        return 0;
    }
    if (trial->last_call_is_next) {
        trial->last_call_is_next = 0;
        return trial->open_chunk;
    }
    hotpave_trial_close(trial, trial->open_chunk);
    int64_t index = sheet->chunks++;
    trial->current = trial->variants[sheet->schedule[index % HOTPAVE_CHUNKS]];
    trial->open_chunk = index + 1;
    trial->began = now();
    if (sheet->period == 1) return index + 1;
    trial->countdown = sheet->period - 2, trial->last_call_is_next = 1;
    return 0;
}

/* A call that ends in exit() never comes back to its dispatcher. */
__attribute__((destructor)) static void close_chunks(void) {
    for (struct trial *trial = hotpave_trials; trial < hotpave_trials + HOTPAVE_FUNCTIONS; trial++)
        if (!trial->last_call_is_next) hotpave_trial_close(trial, trial->open_chunk);
}
