/* Decides the outcome of a gang that also ends as one, which is a --together job. result_receive.c
 * passes it the results. Results wait, unsettled, until every task of a start has answered. A task
 * that fails or is lost stops the others, and then all start again or all fail. Each such outcome
 * is one commit, so the ledger never holds a part of it.
 *
 * Nothing else is durable. The leases of one start are a base plus the task's id, which tells a
 * restarted coordinator whose claims belong together. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

enum { GANG_RESULT_MAX_TASKS = 1024 };

struct coordinator;
struct job;

struct gang_result {
    enum {
        GANG_RESULT_WAITING,
        GANG_RESULT_RUNNING,
        GANG_RESULT_FAILING, /* a task has failed, and the others are being stopped */
        GANG_RESULT_EXCUSED, /* the same after a machine's fault, which spends no try (promise 4) */
    } state;
    uint64_t base;
    struct deque answers; /* held results */
};

/* Its loans are being killed. */
static inline bool gang_result_is_stopping(const struct gang_result *gang_result)
{
    return gang_result->state > GANG_RESULT_RUNNING;
}

/* For a task that is about to be lent. */
uint64_t gang_result_lease(struct coordinator *coordinator, struct job *job,
                           const Wire__Task *task);
/* Whether a claim for a waiting task can be of the present start, which it then is. */
bool gang_result_adopt(struct job *job, const Wire__Claim *claim);
/* Takes ownership of the task, and keeps its result until the others have come. */
void gang_result_hold(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                      const Wire__Result *result);
/* A task was lost with its machine. That may be why another has failed, so no try is spent. */
void gang_result_excuse(struct job *job);
void gang_result_advance(struct coordinator *coordinator, struct job *job);
/* For a job that ends. */
void gang_result_abandon(struct coordinator *coordinator, struct job *job);
void gang_result_free(struct gang_result *gang_result);
