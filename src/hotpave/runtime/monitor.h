/* What the monitor keeps. versions/monitor.py writes the table of rows. */
#pragma once
#include <stdint.h>

#include "events.h"

struct row { /* for one clone, on cache lines of its own */
    _Alignas(64) const char *function;
    const char *clone, *options;
    long long calls, nanoseconds, events[MOST_EVENTS];
};

extern struct row hotpave_rows[HOTPAVE_ROWS];
extern const char hotpave_monitor_output[];
