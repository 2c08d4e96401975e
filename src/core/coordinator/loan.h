/* A loan is the coordinator's record that one worker holds one attempt of a task, under a number
 * called its lease. A loan of a range is split where a result or a claim is for a part of it.
 * lend.c and reconcile.c open loans, and a result or the loss of the worker closes them.
 *
 * Only the holder of a lease can repay it, and only once (promise 2). This module keeps every
 * count of loans, those of members and job workers included. */
#pragma once

#include "base/map.h"
#include "core/needs.h"
#include "wire/message.h"

#include <stdbool.h>
#include <sys/queue.h>

struct coordinator;
struct job;
struct member;

struct loan {
    struct job_worker *job_worker;
    Wire__Task *task;
    TAILQ_ENTRY(loan) of_member;
    uint64_t lent_ms;
    uint64_t cost_us;      /* see core/prefetch.h */
    uint64_t weight;       /* see share_weigh() */
    bool ahead;            /* there may be no slot for all of it */
    struct ballot *ballot; /* if the task is a copy of that one's */
    bool suspect;          /* several workers were lost while they ran the task */
    bool cancelled;        /* it is being killed, and no result of it counts */
    bool ceded;            /* it is known only from a worker that says it was stolen */
    bool started;          /* the ledger lists it as running */
    bool unstored;         /* its result waits at the worker, so it holds no slot */
};

/* The open loans of one job. */
struct loans {
    struct map by_lease; /* of a range, the first */
    uint64_t tasks;
    size_t ahead;
    uint64_t running; /* those that have a slot; the others wait at their workers */
    uint64_t recorded_running;
};

/* Takes ownership of the task, which has its lease. */
struct loan *loan_open(struct job *job, struct job_worker *job_worker, Wire__Task *task,
                       struct ballot *ballot);
struct needs loan_needs(const struct loan *loan);
void loan_set_ahead(struct job *job, struct loan *loan, bool ahead);
/* Frees the loan and returns its last value, whose task is now the caller's. */
struct loan loan_close(struct job *job, struct loan *loan);
/* Puts a closed loan's task back in the queue, or frees it if it was only a copy. */
void loan_return_task(struct job *job, const struct loan *closed);
/* NULL unless that node holds it. job may be NULL. */
struct loan *loan_held_by(const struct job *job, uint64_t lease, uint64_t node);
/* The loan that the result would repay, or NULL. job may be NULL. */
struct loan *loan_repaid_by(struct coordinator *coordinator, struct job *job, uint64_t from,
                            const Wire__Result *result);
/* Makes those leases a loan of their own, if one of the member's loans has them all. */
void loan_isolate(struct job *job, const struct member *member, uint64_t lease, uint32_t count);
/* The member has the loan after that many thefts. It moves there, unless a later theft is known.
 * NULL if there is no such loan. */
struct loan *loan_follow(struct job *job, struct member *member, uint64_t lease, uint32_t hops);
void loan_set_ceded(struct loan *loan, bool ceded);
/* Closes the task's loan if that is ceded, and returns the task; else NULL. */
Wire__Task *loan_take_ceded(struct job *job, uint64_t id, uint32_t attempt);
/* Has the ledger list the task as running, until its loan closes. */
void loan_note_started(struct coordinator *coordinator, uint64_t from,
                       const Wire__Started *started);
/* Frees its slot, but leaves it open. */
void loan_set_unstored(struct job *job, struct loan *loan);
/* Kills a ballot's copy that is no longer needed. */
void loan_cancel(struct coordinator *coordinator, struct job *job, struct loan *loan);
/* Ends the member's loans but for those whose leases are in upheld, which may be NULL. */
void loan_take_back(struct coordinator *coordinator, struct member *member,
                    const struct map *upheld, bool crashed);

/* How many tasks run, with the copies of one counted once. */
uint64_t loans_count_running(const struct job *job);
/* Writes that number to the ledger, if it has changed. */
void loans_record_running(struct coordinator *coordinator, struct job *job);
/* Asserts every count of loans, and returns how many items it visited. */
size_t loans_check(const struct coordinator *coordinator);
void loans_free(struct loans *loans);
