/* Counts each clone's calls, time and events, and reports them when the program ends. */
#include "monitor.h"

#include <pthread.h>
#include <stdio.h>

struct visit { /* on the stack of the function that is watched */
    long long began, events[MOST_EVENTS];
};

/* A recursive call's time is part of its caller's already. Unlike a depth, an address survives a longjmp. */
static _Thread_local struct visit *outermost[HOTPAVE_FUNCTIONS];

static void add(long long *total, long long amount) { __atomic_fetch_add(total, amount, __ATOMIC_RELAXED); }

void hotpave_monitor_enter(struct visit *visit, int function, int row) {
    add(&hotpave_rows[row].calls, 1);
    if ((uintptr_t)visit < (uintptr_t)outermost[function]) return;
    outermost[function] = visit;
    hotpave_read_events(visit->events);
    visit->began = hotpave_nanoseconds();
}

void hotpave_monitor_leave(struct visit *visit, int function, int row) {
    if (visit != outermost[function]) return;
    add(&hotpave_rows[row].nanoseconds, hotpave_nanoseconds() - visit->began);
    long long events[MOST_EVENTS];
    hotpave_read_events(events);
    for (int event = 0; event < HOTPAVE_EVENTS; event++)
        if (events[event] > visit->events[event]) add(&hotpave_rows[row].events[event], events[event] - visit->events[event]);
    outermost[function] = 0;
}

static void forget_parents_calls(void) {
    for (struct row *row = hotpave_rows; row < hotpave_rows + HOTPAVE_ROWS; row++)
        *row = (struct row){row->function, row->clone, row->options};
}

__attribute__((constructor)) static void start_monitor(void) { pthread_atfork(0, 0, forget_parents_calls); }

/* With no row, their names. */
static void print_events(FILE *file, const struct row *row) {
#if HOTPAVE_EVENTS
    for (int event = 0; event < HOTPAVE_EVENTS; event++) {
        if (!row) fprintf(file, "\t%s", hotpave_event_names[event]);
        else if (hotpave_counts_event(event)) fprintf(file, "\t%lld", row->events[event]);
        else fputs("\t-", file);
    }
#endif
}

/* The lowest priority that a program may use runs last. */
__attribute__((destructor(101))) static void report(void) {
    FILE *named = *hotpave_monitor_output ? fopen(hotpave_monitor_output, "a") : 0, *file = named ? named : stderr;
    if (*hotpave_monitor_output && !named) perror(hotpave_monitor_output);
    fputs("function\tclone\tcalls\ttotal_ns\tns_per_call", file);
    print_events(file, 0);
    fputs("\toptions\n", file);
    for (const struct row *row = hotpave_rows; row < hotpave_rows + HOTPAVE_ROWS; row++) {
        long long each = row->calls ? row->nanoseconds / row->calls : 0;
        fprintf(file, "%s\t%s\t%lld\t%lld\t%lld", row->function, row->clone, row->calls, row->nanoseconds, each);
        print_events(file, row);
        fprintf(file, "\t%s\n", row->options);
    }
    if (named) fclose(named);
}
