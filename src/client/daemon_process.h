/* Makes this process a lasting one of its home, as `muster serve` and `muster join` are. A lock
 * ensures that a directory has one such process at a time. The process may move to the
 * background, and then writes to a log in that directory. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct daemon_process {
    int lock;
    int ready; /* to the process that waits for us, or -1 */
    char *log;
    bool logs;            /* standard error is that file */
    _Atomic pid_t worker; /* the child of daemon/replica_worker.h, or 0 */
};

/* With detach, only the background process returns; the other exits once that one is ready or
 * has failed. what names the process in the message when there is one already. */
bool daemon_process_start(struct daemon_process *daemon_process, const char *directory,
                          const char *what, bool detach, struct error *error);
/* From here on a detached process writes to the directory's log. */
void daemon_process_ready(struct daemon_process *daemon_process);
/* Before each line. A full log becomes log.old, since strangers can add to it without end. */
void daemon_process_turn_log(const struct daemon_process *daemon_process);
void daemon_process_free(struct daemon_process *daemon_process);
/* The process that holds the directory, or 0. */
pid_t daemon_process_find(const char *directory);
