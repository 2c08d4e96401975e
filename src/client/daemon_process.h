/* A lasting process of a home: one at a time in its directory, perhaps in the background. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct daemon {
    int lock;
    int ready; /* to the process that waits for us, or -1 */
    char *log;
    bool logs; /* standard error is that file */
};

/* With detach, only the background process returns; the other exits once that one is ready or
 * has failed. what names the process in the message when there is one already. */
bool daemon_start(struct daemon *daemon, const char *directory, const char *what, bool detach,
                  struct error *error);
/* From here on a detached process writes to the directory's log. */
void daemon_ready(struct daemon *daemon);
/* Before each line. A full log becomes log.old, since strangers can add to it without end. */
void daemon_turn_log(const struct daemon *daemon);
void daemon_free(struct daemon *daemon);
/* The process that holds the directory, or 0. */
pid_t daemon_find(const char *directory);
