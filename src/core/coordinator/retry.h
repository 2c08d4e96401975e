/* This is where a retry is decided. After an attempt, a task either waits in its queue for the
 * next one, or its result goes to result_commit.c as final. A failure of the task spends one of
 * its --retries. The loss of a worker, or a failure that is the host's fault, spends none
 * (promise 4). Nor does a task that was stopped when memory ran short, as long as some worker can
 * give it a larger reservation.
 *
 * result_receive.c, loan.c, probation.c and the votes call it, and each function takes ownership
 * of the task. The tasks of a --together job start again as one, which schedule/gang_result.c
 * decides. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;
struct job_worker;
struct loan;

enum {
    /* A task that was running on this many lost workers is lent apart from others like it. */
    RETRY_SUSPECT_LOSSES = 2,
    JOB_MAX_LOSSES = 8, /* and after this many it fails */
};

struct retries {
    uint64_t last_write; /* that recorded an attempt whose task now waits to run again */
    bool awaits_ledger;  /* for the answer to `muster retry`, while the job runs */
};

/* Whether the job must lend nothing until the next commit. A coordinator that restarted before it
 * would not know the next attempt's number, and would run that attempt a second time (promise 2).
 */
bool retry_awaits_commit(const struct coordinator *coordinator, const struct job *job);

/* The task's worker is gone, or no longer has it. With crashed, the task may be to blame. */
void retry_after_loss(struct coordinator *coordinator, struct job *job, const struct loan *closed,
                      bool crashed);
/* The task has run. This leads to one of the next two, at once or after probation. */
void retry_after_run(struct coordinator *coordinator, struct job *job,
                     struct job_worker *job_worker, Wire__Task *task, Wire__Result *result);
/* The failure is the host's fault, so the task runs again on another. */
void retry_elsewhere(struct coordinator *coordinator, struct job *job,
                     struct job_worker *job_worker, Wire__Task *task, Wire__Result *result);
/* The result is the task's own doing. This leads to retry_or_accept(). */
void retry_believe(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker,
                   Wire__Task *task, Wire__Result *result);
/* Applies --retries: the task is done, has failed for good, or gets another try. */
void retry_or_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                     Wire__Result *result);
/* Records the attempt, and queues the task for its next. */
void retry_requeue(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                   const Wire__Result *result);
