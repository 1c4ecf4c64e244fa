/* Counts events with PAPI, in a set for each thread. An event that cannot be counted is named once and left out. */
#include "events.h"

#include <errno.h>
#include <papi.h>
#include <pthread.h>
#include <stdio.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t at_thread_exit;
static int has_papi, counted[HOTPAVE_EVENTS];

static _Thread_local enum { NEW, STOPPED, COUNTING } stage;
static _Thread_local int set, slots[HOTPAVE_EVENTS]; /* where each event is in the set, from 1 */

static unsigned long thread_id(void) { return (unsigned long)pthread_self(); }

static void release_set(void *unused) {
    long long counts[HOTPAVE_EVENTS];
    if (stage == COUNTING) PAPI_stop(set, counts);
    stage = STOPPED;
    PAPI_cleanup_eventset(set), PAPI_destroy_eventset(&set), PAPI_unregister_thread();
}

/* The set that a child inherits goes on counting its parent. */
static void leave_parents_set(void) { stage = STOPPED; }

static void start_papi(void) {
    has_papi = (PAPI_is_initialized() || PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT) &&
               !pthread_key_create(&at_thread_exit, release_set);
    if (!has_papi) return (void)fputs("hotpave: PAPI does not start, so no event is counted.\n", stderr);
    PAPI_thread_init(thread_id);
    pthread_atfork(0, 0, leave_parents_set);
}

static void complain(int event, int error) {
    static int said[HOTPAVE_EVENTS];
    if (__atomic_exchange_n(&said[event], 1, __ATOMIC_RELAXED)) return;
    const char *why = PAPI_num_cmp_hwctrs(0) > 0 ? PAPI_strerror(error) : "PAPI finds no hardware counters";
    fprintf(stderr, "hotpave: %s cannot be counted here (%s); times are still taken.\n", hotpave_event_names[event], why);
}

static void start_counting(void) {
    stage = STOPPED, set = PAPI_NULL;
    pthread_once(&once, start_papi);
    if (!has_papi) return;
    int created = PAPI_create_eventset(&set), size = 0;
    if (created == PAPI_OK) pthread_setspecific(at_thread_exit, &set);
    for (int event = 0; event < HOTPAVE_EVENTS; event++) {
        int error = created == PAPI_OK ? PAPI_add_named_event(set, hotpave_event_names[event]) : created;
        if (error == PAPI_OK) slots[event] = ++size;
        else complain(event, error);
    }
    int started = size ? PAPI_start(set) : PAPI_EINVAL;
    for (int event = 0; event < HOTPAVE_EVENTS; event++) {
        if (slots[event] && started != PAPI_OK) complain(event, started);
        else if (slots[event]) __atomic_store_n(&counted[event], 1, __ATOMIC_RELAXED);
    }
    if (started == PAPI_OK) stage = COUNTING;
}

void hotpave_read_events(long long *counts) {
    int saved = errno;
    long long read[HOTPAVE_EVENTS];
    if (stage == NEW) start_counting();
    int valid = stage == COUNTING && PAPI_read(set, read) == PAPI_OK;
    for (int event = 0; event < HOTPAVE_EVENTS; event++) counts[event] = valid && slots[event] ? read[slots[event] - 1] : 0;
    errno = saved;
}

int hotpave_counts_event(int event) { return __atomic_load_n(&counted[event], __ATOMIC_RELAXED); }

long long hotpave_nanoseconds(void) {
    if (has_papi) return PAPI_get_real_nsec();
    return clock() * (1000000000LL / CLOCKS_PER_SEC);
}
