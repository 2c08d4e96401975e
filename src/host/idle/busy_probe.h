/* Runs the owner's --busy-if command again and again, one run at a time, for the owner monitor's
 * thread. A run that takes too long is killed, as is one whose node dies. */
#pragma once

#include "host/guardian/spawn.h"
#include "wire/sight.h"

/* Zeroed but for the first two, it is ready. Its thread has every signal blocked. */
struct busy_probe {
    const char *command;
    uint64_t patience_ms;
    struct spawn spawn; /* its pid is 0 between runs */
    int kill_pipe[2];   /* a pipe, whose closing kills the run */
    uint64_t started_ms;
    bool answered;
    enum sight_command answer; /* of the last run that ended, or was ended */
    int status;
};

/* Starts a run unless one is under way, and waits up to wait_ms for it. */
void busy_probe_advance(struct busy_probe *probe, int wait_ms);
/* Ends a run that is under way. */
void busy_probe_end(struct busy_probe *probe);
