/* The attempts that run on a worker, one in each slot. This module asks the driver to start and
 * kill them, enforces timeouts, and turns each exit into a result or another start. worker.c
 * starts attempts, and core.c passes on what the driver reports of them. An attempt that was
 * interrupted never counts as done (promise 3).
 *
 * Attempts of short tasks queue in the driver, beyond the slots. The driver knows only how many may
 * run at once, so all that queue must agree on that number, their lanes. Where a task fails under
 * --retries or --halt, or a range is left unfinished, the queue stops and the job's part of it
 * comes back, so that tasks start in the order that they would have without it. */
#pragma once

#include "core/event.h"
#include "core/needs.h"
#include "core/worker/eviction.h"

#include <stdbool.h>

struct worker;
struct worker_job;

/* Why an attempt is being killed, if it is. */
enum attempt_fate {
    ATTEMPT_RUNNING,
    ATTEMPT_TIMED_OUT,
    ATTEMPT_OVER_LIMIT,
    ATTEMPT_SHORT_OF_MEMORY,
    ATTEMPT_EVICTED,
    ATTEMPT_CANCELLED
};

struct attempt {
    struct worker_job *worker_job; /* NULL in a free slot */
    Wire__Task *task;
    uint64_t start_ms;
    uint64_t paused_ms;     /* for the owner */
    uint64_t start_unix_us; /* once the driver has said */
    uint64_t gpus;
    struct eviction_use use; /* eviction.c keeps it */
    enum attempt_fate fate;
    uint32_t lanes;   /* 0 unless it is queued */
    bool narrow;      /* it has fewer lanes than the worker has slots */
    bool has_begun;   /* a wait in the queue or for a lock counts for no timeout */
    bool starts_late; /* it first waits for files or a lock, and the guardian knows nothing of it */
    bool is_reported; /* as started, on the present link */
    bool keeps_evidence; /* if it is killed */
};

struct slots {
    struct attempt *attempts; /* slot 1 is first */
    uint32_t count;           /* the most that there have been, with places for queued attempts */
    uint32_t used;            /* queued attempts included */
    uint32_t unseen;          /* attempts that start late, whatever the guardian then runs */
    uint64_t busy_gpus;       /* a bit for each */
    struct usage usage;

    uint32_t queued; /* attempts with lanes */
    uint32_t narrow; /* of those, the narrow ones, which are all of this job and have these lanes */
    const struct worker_job *narrow_job;
    uint32_t narrow_lanes;
    uint64_t tasks;  /* in all attempts */
    uint64_t budget; /* tasks that may queue. It shrinks at each stop, since those come back */
    bool stopped;    /* nothing queues until the next start in a free slot */
};

/* Makes room for that many attempts. The room never shrinks. */
void slots_reserve(struct slots *slots, uint32_t count);
/* Whether such a task of the job can start now, beside all the attempts that there are. */
bool slots_have_room(const struct worker *worker, const struct worker_job *worker_job,
                     struct needs needs);
/* Whether it can wait in the driver for its turn. */
bool slots_may_queue(const struct worker *worker, const struct worker_job *worker_job,
                     struct needs needs);
/* Starts or queues the job's first waiting task, or a range of them. */
void slots_start(struct worker *worker, struct worker_job *worker_job);
/* Takes the attempt back if its process has not started. */
void slots_withdraw(struct worker *worker, const struct attempt *attempt);
void slots_kill(struct worker *worker, struct attempt *attempt, enum attempt_fate fate);
void slots_cancel(struct worker *worker, struct attempt *attempt, bool keeps_evidence);
void slots_running(struct worker *worker, const struct attempt_running *running);
void slots_chunk(struct worker *worker, const struct attempt_output *output);
void slots_exited(struct worker *worker, const struct attempt_exit *exited);
/* Enforces timeouts, and tells the coordinator of the attempts that have started. */
void slots_advance(struct worker *worker);
/* For a coordinator that may have missed them. */
void slots_report_again(struct slots *slots);
/* Keeps a pause out of the timeouts, and if it was for the owner, out of the runtimes too. */
void slots_discount_pause(struct slots *slots, uint64_t paused_ms, bool for_owner);
/* Asserts the counts of the slots, and of the job, against the attempts. */
void slots_check(const struct slots *slots, const struct worker_job *worker_job);
void slots_free(struct slots *slots);
