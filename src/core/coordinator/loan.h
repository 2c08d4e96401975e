/* Work moves as loans. The coordinator remembers each until a result repays it. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"

struct loan {
    struct job_worker *job_worker;
    Wire__Task *task;
    struct ballot *ballot; /* if the task is a copy of that one's */
    bool suspect;
    bool cancelled; /* it is being killed, and no result of it counts */
    bool hearsay;   /* it is known only from a worker that has ceded it */
    bool unstored;  /* its result waits at the worker, so it holds no slot */
};

/* Takes the task, which has its lease. */
struct loan *loan_open(struct job *job, struct job_worker *job_worker, Wire__Task *task,
                       struct ballot *ballot);
/* The member has the loan after that many thefts. It moves there, unless a later theft is known.
 * NULL if there is no such loan. */
struct loan *loan_follow(struct coordinator *coordinator, struct job *job, struct member *member,
                         uint64_t lease, uint32_t hops);
/* Closes the task's loan if that is hearsay, and returns the task; else NULL. */
Wire__Task *loan_take_hearsay(struct coordinator *coordinator, struct job *job, uint64_t id,
                              uint32_t attempt);
/* Of a copy that is no longer needed. */
void loan_cancel(struct coordinator *coordinator, struct job *job, struct loan *loan);
/* Lets the worker forget the result, once the writes so far are durable. */
void loan_settle(struct coordinator *coordinator, uint64_t node, const Wire__Result *result);
/* The loan that the result would repay, or NULL. job may be NULL. */
struct loan *loan_repaid_by(struct coordinator *coordinator, struct job *job, uint64_t from,
                            const Wire__Result *result);
/* Frees its slot, and lists it as unstored. */
void loan_set_aside(struct coordinator *coordinator, struct job *job, struct loan *loan);
bool loan_result_is_on_probation(const struct job *job, uint64_t node, const Wire__Result *result);
void loan_repay(struct coordinator *coordinator, uint64_t from, const Wire__Result *result);
void loan_chunk(struct coordinator *coordinator, uint64_t from, const Wire__Chunk *chunk);
/* Ends the member's loans but for those whose leases are in upheld, which may be NULL. */
void loan_take_back(struct coordinator *coordinator, struct member *member,
                    const struct map *upheld, bool crashed);
void loan_recall(struct coordinator *coordinator, const struct job *job, bool kill, bool forget);
void loan_recall_from(struct coordinator *coordinator, const struct member *member, uint64_t job,
                      bool kill, bool forget);
void loan_recall_lease(struct coordinator *coordinator, uint64_t node, uint64_t job,
                       uint64_t lease);
/* Loans beyond a worker's slots are waiting there. */
uint64_t loan_count_running(const struct job *job);
void loan_free(void *pointer);

/* result_policy.c: what a result means. Each takes the task. */
void result_policy_judge(struct coordinator *coordinator, struct job *job,
                         const struct loan *closed, const Wire__Result *result);
/* Its worker is gone, or no longer has it. With crashed, the task may be to blame. */
void result_policy_lost(struct coordinator *coordinator, struct job *job, const struct loan *closed,
                        bool crashed);
/* For a task that ran, whose failure may be that of its host. */
void result_policy_judge_run(struct coordinator *coordinator, struct job *job,
                             struct job_worker *job_worker, Wire__Task *task, Wire__Result *result);
/* The two ends of that: the task runs again elsewhere at no cost, or the result is its own. */
void result_policy_repeat(struct coordinator *coordinator, struct job *job,
                          struct job_worker *job_worker, Wire__Task *task, Wire__Result *result);
void result_policy_believe(struct coordinator *coordinator, struct job *job,
                           struct job_worker *job_worker, Wire__Task *task, Wire__Result *result);
/* For a result that is believed: the task is done, has failed, or gets another try. */
void result_policy_conclude(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                            Wire__Result *result);
/* The result is final. */
void result_policy_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          Wire__Result *result);
/* The result is recorded, and the task waits for its next attempt. */
void result_policy_supersede(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                             const Wire__Result *result);
/* Fails a task that no worker need be asked to run. */
void result_policy_refuse(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                          const char *why);
/* Records an attempt that settles nothing. This alone leaves the task with the caller. */
void result_policy_record(struct coordinator *coordinator, const struct job *job,
                          const Wire__Task *task, const Wire__Result *result);
