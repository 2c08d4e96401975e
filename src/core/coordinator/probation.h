/* Tells a task that fails from a host that fails every task, without running anything twice.
 *
 * A quick failure on a worker that has yet to succeed at the job is held for a moment. It stands as
 * soon as that worker succeeds, other workers fail as it does, or no more can be learned. Only if
 * the worker fails several tasks, and the others do not, is it quarantined and are those tasks run
 * again. A missing program is no matter for this module: see result_policy.c. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"

enum {
    PROBATION_SEVERAL = 3,
    PROBATION_QUICK_MS = 30000, /* a failure that took longer always stands */
    PROBATION_WAIT_MS = 5000, /* for the worker's next result, beyond twice the time of its last */
};

/* Takes the task, which has failed, unless the failure stands at once. */
bool probation_hold(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker,
                    Wire__Task *task, const Wire__Result *result);
/* Judges the failures that need wait no longer. */
void probation_advance(struct coordinator *coordinator, struct job *job);
/* Lets the worker's held failures stand. */
void probation_end(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker);
