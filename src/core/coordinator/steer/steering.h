/* Keeps what users have changed in a job since it was submitted: the values of `muster set`, and
 * the tasks that are cancelled. control.c calls it. Each change goes into the job's mark, and so
 * outlives a restart.
 *
 * A cancelled task fails with that cause wherever it next shows: in the queue, in a ballot, or in
 * the result of its killed attempt. So it costs nothing while it waits in the ledger alone. */
#pragma once

#include "wire/message.pb-c.h"
#include "wire/spans.h"
#include "wire/write.pb-c.h"

#include <stdbool.h>

struct job;
struct job_worker;

/* Of one job. Zeroed, it is ready. */
struct steering {
    uint32_t changed; /* the bits of the overrides, whose values are in the job's spec */
    struct spans cancelled;
    uint64_t last_cancelled;
    struct spans recalled; /* tasks on loan, which are cancelled if they come back unstarted */
    bool must_sweep;       /* a cancelled task may be in the queue */
};

/* After the job's digest has been taken. The record may be NULL. */
void steering_recover(struct job *job, const Wire__Steering *record);

/* These three return why they refuse, or NULL. */
const char *steering_set(struct job *job, const Wire__Overrides *overrides);
const char *steering_cancel(struct job *job, struct spans tasks);
/* For withdrawal.c. None of those that wait has begun, and they may be yet to come. */
const char *steering_withdraw(struct job *job, struct spans waiting, struct spans lent);
/* For a retry. With no spans, no task stays cancelled. */
void steering_uncancel(struct job *job, struct spans tasks);

/* Whether the task, or any of the range, is cancelled. */
bool steering_is_cancelled(const struct job *job, const Wire__Task *task);
/* How many tasks of the range come before its first cancelled one. */
uint32_t steering_count_spared(const struct job *job, const Wire__Task *task);
/* The task has come into the queue. */
void steering_note_queued(struct job *job, const Wire__Task *task);
/* Fails the cancelled tasks of the queue. It comes before lending. */
void steering_advance(struct job *job);
/* Kills or recalls the cancelled tasks that the worker has on loan. */
void steering_enforce(struct job_worker *job_worker);
/* Takes the task, whose killed attempt has that result. */
void steering_accept_killed(struct job *job, Wire__Task *task, Wire__Result *result);
/* For a worker that is back, and may have missed any of the orders. */
void steering_repeat(struct job_worker *job_worker);
