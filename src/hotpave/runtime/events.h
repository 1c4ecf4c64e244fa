/* Counts of events, and a clock. Both are PAPI's if the spec names any event. */
#pragma once
#include <time.h>

enum { MOST_EVENTS = 16 };

#if HOTPAVE_EVENTS
extern const char *const hotpave_event_names[HOTPAVE_EVENTS];

/* This thread's counts so far; 0 for an event that cannot be counted. */
void hotpave_read_events(long long *counts);
int hotpave_counts_event(int event);
long long hotpave_nanoseconds(void);
#else
static inline void hotpave_read_events(long long *counts) { (void)counts; }

static inline long long hotpave_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}
#endif
