/* One job as a worker knows it: its spec, whether the driver has prepared it, and the borrowed
 * tasks that have not started. worker.c fills the queue from loans, slots.c starts its tasks,
 * and thief.c trades them. A task whose loan stands is never just dropped: it is repaid with a
 * result, or given back. */
#pragma once

#include "base/map.h"
#include "core/prefetch.h"
#include "core/worker/start_gate.h"
#include "core/worker/thief.h"

#include <stdbool.h>

enum { WORKER_JOB_RUNTIME_SAMPLES = 101 };

struct worker_job {
    uint64_t job;
    uint64_t digest;
    Wire__Job *spec;
    uint64_t total;
    bool replaced;  /* another job has its number now */
    bool preparing; /* or prepared: the driver knows the number as this one's */
    bool prepared;
    char *trouble; /* why it could not be prepared */
    bool recalled;
    bool forgotten;    /* it goes when its last attempt ends */
    uint32_t attempts; /* in the slots */
    uint32_t holds; /* failures that the coordinator has yet to answer; nothing starts meanwhile */
    bool passed_over;   /* worker.c: its next task cannot start in this step */
    struct deque queue; /* borrowed tasks that have not started */
    uint64_t runtimes_ms[WORKER_JOB_RUNTIME_SAMPLES]; /* the latest, for --timeout N% */
    uint64_t runtime_count;
    struct prefetch prefetch;
    uint64_t output_bytes; /* of a recent task */
    uint64_t timeout_ms;   /* 0 for none */
    struct start_gate_job start_gate;
    struct thief thief;
};

/* The loan must carry the spec. */
struct worker_job *worker_job_new(const Wire__Loan *loan);
/* Queues the loan's tasks, and ends any recall. */
void worker_job_borrow(struct worker *worker, struct worker_job *worker_job,
                       const Wire__Loan *loan);
/* Asks the driver to prepare the job. */
void worker_job_prepare(struct worker *worker, struct worker_job *worker_job);
void worker_job_prepared(struct worker_job *worker_job, const char *trouble);
/* Has the driver drop what it has prepared, if anything, and clears the job's trouble. */
void worker_job_unprepare(struct worker *worker, struct worker_job *worker_job);
/* Gives back all that has not started. With kill, what has started is ended too. */
void worker_job_recall(struct worker *worker, struct worker_job *worker_job,
                       const Wire__Recall *recall);
void worker_job_recall_lease(struct worker *worker, struct worker_job *worker_job,
                             const Wire__Recall *recall);
/* Another job has taken its number, so it is killed and forgotten. */
void worker_job_replace(struct worker *worker, struct worker_job *worker_job);

/* Of the first task of the queue, which must have one. */
struct needs worker_job_next_needs(const struct worker_job *worker_job);
/* Takes that task for an attempt, which worker_job_end_attempt() ends. Of a range it takes a few
 * milliseconds' worth, and no more than most unless that is 0. */
Wire__Task *worker_job_begin_attempt(struct worker_job *worker_job, uint64_t most);
void worker_job_end_attempt(struct worker_job *worker_job);
/* Takes the last task of the queue, for a thief. */
Wire__Task *worker_job_take_last(struct worker_job *worker_job);
/* These queue the task, or give it back if the job is recalled. They take ownership. The first
 * puts it last, and the second before the tasks of higher ids. */
void worker_job_enqueue(struct worker *worker, struct worker_job *worker_job, Wire__Task *task);
void worker_job_requeue(struct worker *worker, struct worker_job *worker_job, Wire__Task *task);
/* After a failure: holds the job, unless no later task of it can be here or on its way. Returns
 * whether it does. */
bool worker_job_hold(struct worker_job *worker_job, uint32_t lanes);
void worker_job_proceed(struct worker_job *worker_job);
/* For a Welcome: drops the queued tasks whose leases are in the set, and ends any hold. */
void worker_job_welcome(struct worker_job *worker_job, const struct map *voided);
/* Adjusts the size of ranges, and --timeout N%, to tasks that have run. */
void worker_job_learn(struct worker_job *worker_job, const Wire__Result *result);

/* Sends the result for the task, which it frees. */
void worker_job_repay(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task,
                      Wire__Result *result);
/* The same, for a task that has not run. */
void worker_job_give_back(struct worker *worker, const struct worker_job *worker_job,
                          Wire__Task *task);
void worker_job_give_back_queue(struct worker *worker, struct worker_job *worker_job);
Wire__Claim worker_job_claim(const struct worker_job *worker_job, const Wire__Task *task);
/* Whether it runs as many tasks as its -j allows. */
bool worker_job_is_at_limit(const struct worker *worker, const struct worker_job *worker_job);
void worker_job_free(void *pointer);
/* Takes the values of `muster set`, which count for running attempts too. */
void worker_job_set(struct worker_job *worker_job, const Wire__Overrides *overrides);
