/* The attempts that run on a worker, one in each slot. This module asks the driver to start and
 * kill them, enforces timeouts, and turns each exit into a result or another start. worker.c
 * starts attempts, and core.c passes on what the driver reports of them. An attempt that was
 * interrupted never counts as done (promise 3). */
#pragma once

#include "core/event.h"

#include <stdbool.h>

struct worker;
struct worker_job;

/* Why an attempt is being killed, if it is. */
enum attempt_fate { ATTEMPT_RUNNING, ATTEMPT_TIMED_OUT, ATTEMPT_EVICTED, ATTEMPT_CANCELLED };

struct attempt {
    struct worker_job *worker_job; /* NULL in a free slot */
    Wire__Task *task;
    uint64_t start_ms;
    uint64_t paused_ms; /* for the owner */
    uint64_t gpus;
    enum attempt_fate fate;
    bool queued;
    bool awaits_lock; /* which no timeout counts */
    bool starts_late; /* it first waits for files or a lock, and the guardian knows nothing of it */
};

struct slots {
    struct attempt *attempts; /* slot 1 is first */
    uint32_t count;           /* the most that there have been, with places for queued attempts */
    uint32_t used;            /* queued attempts included */
    uint32_t unseen;          /* attempts that start late, whatever the guardian then runs */
    uint64_t busy_gpus;       /* a bit for each */
};

/* Makes room for that many attempts. The room never shrinks. */
void slots_reserve(struct slots *slots, uint32_t count);
/* Whether one more task of the job fits beside the resources of those that run. */
bool slots_have_resources(const struct worker *worker, const Wire__Job *spec);
/* Starts the job's first waiting task. A queued one waits in the driver for its turn. */
void slots_start(struct worker *worker, struct worker_job *worker_job, bool queued);
/* Takes the attempt back if its process has not started. */
void slots_withdraw(struct worker *worker, const struct attempt *attempt);
void slots_kill(struct worker *worker, struct attempt *attempt, enum attempt_fate fate);
void slots_got_lock(struct worker *worker, uint32_t slot);
void slots_chunk(struct worker *worker, const struct attempt_output *output);
void slots_exited(struct worker *worker, const struct attempt_exit *exited);
void slots_enforce_timeouts(struct worker *worker);
/* Keeps a pause out of the timeouts, and if it was for the owner, out of the runtimes too. */
void slots_discount_pause(struct slots *slots, uint64_t paused_ms, bool for_owner);
/* Asserts the counts of the slots, and of the job, against the attempts. */
void slots_check(const struct slots *slots, const struct worker_job *worker_job);
void slots_free(struct slots *slots);
