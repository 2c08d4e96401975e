/* Carries a process's umask and soft resource limits to the tasks that it submits to a pool. The
 * submitter reads them, the worker fits them to its machine, and the guardian applies them. */
#pragma once

#include "wire/job.pb-c.h"

/* Describes the calling process. The caller frees the result with proto_free(). */
Wire__ProcessSettings *settings_read(void);
/* Lowers each limit to this machine's hard limit, and drops what a task would inherit here anyway,
 * so that starting it takes no needless system call. settings came from proto_copy(), or is
 * NULL. */
void settings_fit(Wire__ProcessSettings *settings);
/* For a task's process before it executes, so it only makes system calls. settings may be NULL. */
void settings_apply(const Wire__ProcessSettings *settings);
