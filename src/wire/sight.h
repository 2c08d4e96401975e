/* One sample of the signs that a machine's owner is using it. host/idle takes the sample, the
 * simulator invents one, and the core's worker decides from it whether tasks must yield. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sight_command { SIGHT_SAYS_IDLE, SIGHT_SAYS_BUSY, SIGHT_FAILS, SIGHT_HANGS };

/* A zeroed one shows an idle machine. */
struct sight {
    uint64_t span_ms;     /* since the last look; rates are means over it */
    uint64_t good_for_ms; /* the next look is overdue after this; 0 if none is promised */
    double others_cores;
    double memory_used;    /* the share that is not available */
    double memory_stalled; /* the share of the time in which all work waited for memory */
    bool terminal;
    bool desktop;
    bool battery;
    enum sight_command command; /* --busy-if */
    int command_status;
};
