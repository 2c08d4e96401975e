/* Starts and reaps the ssh process of one call. The process ends when this one does, however
 * that happens. */
#pragma once

#include "ssh/login.h"

#include <sys/types.h>

struct ssh_child {
    pid_t pid;
    int pipes[3]; /* our ends of its standard streams, for the caller to close */
};

/* Has it run sh on the host; for ":" it is sh itself. The calling thread must outlive it. */
bool ssh_child_start(struct ssh_child *child, const struct login *login, struct error *error);
/* Waits for its end until the deadline, then kills it. Returns its status as a shell would. */
int ssh_child_reap(const struct ssh_child *child, uint64_t deadline_ms);
