/* Tells a task that fails from a host that fails every task, without running anything twice.
 *
 * A quick failure on a worker that has yet to succeed at the job is held for a moment. It stands as
 * soon as that worker succeeds, other workers fail as it does, or no more can be learned. Only if
 * the worker fails several tasks, and the others do not, is it quarantined and are those tasks run
 * again. A missing program is no matter for this module: see retry.c, which calls it. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;
struct job_worker;

enum {
    PROBATION_SEVERAL = 3,
    PROBATION_QUICK_MS = 30000, /* a failure that took longer always stands */
    PROBATION_WAIT_MS = 5000, /* for the worker's next result, beyond twice the time of its last */
};

/* Of one job. */
struct probation {
    struct deque job_workers; /* those with held failures */
};

/* Of one job worker. */
struct probation_failures {
    struct deque results; /* of struct held_result */
    uint64_t until_ms;
};

/* Takes the task, which has failed, unless the failure stands at once. */
bool probation_hold(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker,
                    Wire__Task *task, const Wire__Result *result);
/* Judges the failures that need wait no longer. */
void probation_advance(struct coordinator *coordinator, struct job *job);
/* Lets the worker's held failures stand. */
void probation_end(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker);

/* Whether that node's result is held. */
bool probation_holds(const struct job *job, uint64_t node, const Wire__Result *result);
/* Asserts that exactly the workers with held failures are listed. Returns how many it visited. */
size_t probation_check(const struct job *job);
void probation_free(struct probation *probation);
