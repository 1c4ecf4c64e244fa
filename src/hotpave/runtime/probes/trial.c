/* Lets one run time many variants of many functions.

   A function's calls are cut into chunks of `period` calls. A schedule says which variant serves each chunk,
   and the CPU time from the chunk's first call to its last return is recorded. tune/track.py is the other side.

   Once a process has threads, each gets a copy of `hotpave_trials` and cuts its own calls into chunks, by its own
   clock. A countdown that they shared would cost more than most variants gain. */
#include <stdint.h>
#include <time.h>

#include "syscall.h"

enum { WHOLE_RUN = 0, COUNT_CALLS = -1 }; /* the periods that mean something else */
enum { MOST_THREADS = 4096, EXACT_CALLS = 256 };

struct sheet { /* in the counters' file */
    int64_t period, calls, callers, threads, chunks, schedule[HOTPAVE_CHUNKS], nanoseconds[HOTPAVE_CHUNKS];
};

struct trial { /* the dispatcher reads the first two fields, and comes here when `countdown` is 0 */
    _Alignas(64) int64_t countdown;
    void *current;
    void *const *variants;
    int64_t sheet, open_chunk, began, calls, last_call_is_next;
};

extern uint64_t hotpave_counters[];
extern struct trial hotpave_trials[HOTPAVE_FUNCTIONS];
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

/* Until this is set, nothing touches thread-local storage, which a program without the C library lacks. */
_Alignas(64) int64_t hotpave_trials_have_threads;
/* In bytes, from `hotpave_trials` to this thread's copy. */
__thread int64_t hotpave_trials_offset;
static struct trial copies[MOST_THREADS + 1][HOTPAVE_FUNCTIONS];
static struct trial *const untimed = copies[MOST_THREADS]; /* for the threads that come too late for a copy */

static struct sheet *sheet_of(const struct trial *trial) { return (struct sheet *)hotpave_counters + trial->sheet; }

static int64_t add(int64_t *shared, int64_t amount) { return __atomic_fetch_add(shared, amount, __ATOMIC_RELAXED); }

static int is_in(const struct trial *trial, const struct trial *table) {
    return (uintptr_t)trial - (uintptr_t)table < sizeof hotpave_trials;
}

static int64_t now(const struct trial *trial) {
    struct timespec time;
    long clock = is_in(trial, hotpave_trials) ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID;
    hotpave_syscall(__NR_clock_gettime, clock, (long)&time, 0, 0, 0, 0);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static __attribute__((noinline)) struct trial *copy_of_this_thread(int64_t function) {
    static int64_t threads;
    if (!hotpave_trials_offset) {
        int64_t number = add(&threads, 1);
        struct trial *copy = number < MOST_THREADS ? copies[number] : untimed;
        for (int each = 0; each < HOTPAVE_FUNCTIONS; each++) {
            copy[each].variants = hotpave_trials[each].variants, copy[each].sheet = hotpave_trials[each].sheet;
            if (!copy[each].current) copy[each].current = copy[each].variants[0];
        }
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        hotpave_trials_offset = (intptr_t)copy - (intptr_t)hotpave_trials;
    }
    return (struct trial *)((intptr_t)hotpave_trials + hotpave_trials_offset) + function;
}

/* The state that this thread goes on with. */
struct trial *hotpave_trial_own(struct trial *trial) {
    if (!is_in(trial, hotpave_trials)) return trial;
    if (!hotpave_trials_have_threads) {
        if (!&__libc_single_threaded || __libc_single_threaded) return trial;
        hotpave_trials_have_threads = 1;
    }
    return copy_of_this_thread(trial - hotpave_trials);
}

/* Chunks are numbered from 1 here. Recursion through other functions may have closed this one already. */
void hotpave_trial_close(struct trial *trial, int64_t chunk) {
    if (!chunk || chunk != trial->open_chunk) return;
    trial->open_chunk = 0;
    if (chunk <= HOTPAVE_CHUNKS) sheet_of(trial)->nanoseconds[chunk - 1] = now(trial) - trial->began;
}

/* Calls are counted in batches that grow, since the sheet is shared. The sum is at most 0.4% too large. */
static void count_calls(struct trial *trial, struct sheet *sheet) {
    int64_t batch = 1 + trial->calls / EXACT_CALLS;
    if (!trial->calls) add(&sheet->callers, 1), add(&sheet->threads, !is_in(trial, hotpave_trials));
    add(&sheet->calls, batch);
    trial->calls += batch, trial->countdown = batch - 1;
}

/* Returns the chunk that must be closed after this call, or 0. */
int64_t hotpave_trial_step(struct trial *trial) {
    struct sheet *sheet = sheet_of(trial);
    if (sheet->period == WHOLE_RUN || is_in(trial, untimed)) {
        trial->current = trial->variants[sheet->period == WHOLE_RUN ? sheet->schedule[0] : 0];
        trial->countdown = -1;
        return 0;
    }
    if (sheet->period == COUNT_CALLS) {
        count_calls(trial, sheet);
        return 0;
    }
    if (trial->last_call_is_next) {
        trial->last_call_is_next = 0;
        return trial->open_chunk;
    }
    hotpave_trial_close(trial, trial->open_chunk);
    int64_t index = add(&sheet->chunks, 1);
    trial->current = trial->variants[sheet->schedule[index % HOTPAVE_CHUNKS]];
    trial->open_chunk = index + 1;
    trial->began = now(trial);
    if (sheet->period == 1) return index + 1;
    trial->countdown = sheet->period - 2, trial->last_call_is_next = 1;
    return 0;
}

static void close_all(struct trial *table) {
    for (struct trial *trial = table; trial < table + HOTPAVE_FUNCTIONS; trial++)
        if (!trial->last_call_is_next) hotpave_trial_close(trial, trial->open_chunk);
}

/* A call that ends in exit() never comes back to its dispatcher. */
__attribute__((destructor)) static void close_chunks(void) {
    close_all(hotpave_trials);
    if (hotpave_trials_have_threads) close_all(copy_of_this_thread(0));
}
