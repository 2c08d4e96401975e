/* How `muster exec` ends, so that its caller sees what it would have seen of a local program. */
#pragma once

#include "wire/query.pb-c.h"

/* The process dies by the signal, or if that is 0, exits with the status. */
struct exec_status {
    int status;
    int signal;
};

/* result is that of the task's last attempt, or NULL. interruption is the signal for which this
 * process has cancelled the job, or 0. What is not the task's own doing is said on standard error.
 */
struct exec_status exec_status_of(const Wire__JobView *job, const Wire__Result *result,
                                  int interruption);
