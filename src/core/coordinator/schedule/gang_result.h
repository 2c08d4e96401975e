/* A gang that also ends as one: --together. Results wait, unsettled, until every task of a start
 * has answered. A task that fails or is lost stops the others, and then all start again or all
 * fail. Each such outcome is one commit, so the ledger never holds a part of it.
 *
 * Nothing else is durable. The leases of one start are a base plus the task's id, which tells a
 * restarted coordinator whose claims belong together. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

enum { COHORT_MAX_TASKS = 1024 };

struct batch;
struct job;

struct cohort {
    enum {
        COHORT_WAITING,
        COHORT_RUNNING,
        COHORT_FAILING, /* a task has failed, and the others are being stopped */
        COHORT_EXCUSED, /* the same after a machine's fault, which spends no try (promise 4) */
    } state;
    uint64_t base;
    struct deque answers; /* held results */
};

/* Its loans are being killed. */
static inline bool cohort_is_stopping(const struct cohort *cohort)
{
    return cohort->state > COHORT_RUNNING;
}

/* For a task that is about to be lent. */
uint64_t cohort_lease(struct batch *batch, struct job *job, const Wire__Task *task);
/* Whether a claim for a waiting task can be of the present start, which it then is. */
bool cohort_adopt(struct job *job, const Wire__Claim *claim);
/* A machine has let a task down. The failure of another may be no more than a sign of that. */
void cohort_excuse(struct job *job);
void cohort_advance(struct batch *batch, struct job *job);
/* For a job that ends. */
void cohort_abandon(struct batch *batch, struct job *job);
void cohort_free(struct cohort *cohort);
