/* Work moves as loans. The coordinator remembers each until a result repays it. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"

struct loan {
    struct share *share;
    Wire__Task *task;
    struct ballot *ballot; /* if the task is a copy of that one's */
    bool suspect;
    bool cancelled; /* it is being killed, and no result of it counts */
    bool hearsay;   /* it is known only from a worker that has ceded it */
    bool unstored;  /* its result waits at the worker, so it holds no slot */
};

/* Takes the task, which has its lease. */
struct loan *loan_open(struct job *job, struct share *share, Wire__Task *task,
                       struct ballot *ballot);
/* The member has the loan after that many thefts. It moves there, unless a later theft is known.
 * NULL if there is no such loan. */
struct loan *loan_follow(struct batch *batch, struct job *job, struct member *member,
                         uint64_t lease, uint32_t hops);
/* Closes the task's loan if that is hearsay, and returns the task; else NULL. */
Wire__Task *loan_take_hearsay(struct batch *batch, struct job *job, uint64_t id, uint32_t attempt);
/* Of a copy that is no longer needed. */
void loan_cancel(struct batch *batch, struct job *job, struct loan *loan);
/* Lets the worker forget the result, once the writes so far are durable. */
void loan_settle(struct batch *batch, uint64_t node, const Wire__Result *result);
/* The loan that the result would repay, or NULL. job may be NULL. */
struct loan *loan_repaid_by(struct batch *batch, struct job *job, uint64_t from,
                            const Wire__Result *result);
/* Frees its slot, and lists it as unstored. */
void loan_set_aside(struct batch *batch, struct job *job, struct loan *loan);
bool loan_result_is_on_probation(const struct job *job, uint64_t node, const Wire__Result *result);
void loan_repay(struct batch *batch, uint64_t from, const Wire__Result *result);
void loan_chunk(struct batch *batch, uint64_t from, const Wire__Chunk *chunk);
/* Ends the member's loans but for those whose leases are in upheld, which may be NULL. */
void loan_take_back(struct batch *batch, struct member *member, const struct map *upheld,
                    bool crashed);
void loan_recall(struct batch *batch, const struct job *job, bool kill, bool forget);
void loan_recall_from(struct batch *batch, const struct member *member, uint64_t job, bool kill,
                      bool forget);
void loan_recall_lease(struct batch *batch, uint64_t node, uint64_t job, uint64_t lease);
/* Loans beyond a worker's slots are waiting there. */
uint64_t loan_count_running(const struct job *job);
void loan_free(void *pointer);

/* result_policy.c: what a result means. Each takes the task. */
void verdict_judge(struct batch *batch, struct job *job, const struct loan *closed,
                   const Wire__Result *result);
/* Its worker is gone, or no longer has it. With crashed, the task may be to blame. */
void verdict_lost(struct batch *batch, struct job *job, const struct loan *closed, bool crashed);
/* For a task that ran, whose failure may be that of its host. */
void verdict_judge_run(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                       Wire__Result *result);
/* The two ends of that: the task runs again elsewhere at no cost, or the result is its own. */
void verdict_repeat(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                    Wire__Result *result);
void verdict_believe(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                     Wire__Result *result);
/* For a result that is believed: the task is done, has failed, or gets another try. */
void verdict_conclude(struct batch *batch, struct job *job, Wire__Task *task, Wire__Result *result);
/* The result is final. */
void verdict_accept(struct batch *batch, struct job *job, Wire__Task *task, Wire__Result *result);
/* The result is recorded, and the task waits for its next attempt. */
void verdict_supersede(struct batch *batch, struct job *job, Wire__Task *task,
                       const Wire__Result *result);
/* Fails a task that no worker need be asked to run. */
void verdict_refuse(struct batch *batch, struct job *job, Wire__Task *task, const char *why);
/* Records an attempt that settles nothing. This alone leaves the task with the caller. */
void verdict_record(struct batch *batch, const struct job *job, const Wire__Task *task,
                    const Wire__Result *result);
