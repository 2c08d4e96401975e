/* Says which jobs may be lent to, and in what order. Whatever changes a job touches it, and
 * coordinator.c then has this module give the job's ready queues their places in their classes.
 * So the order is always up to date, and no step looks at a job that has not changed.
 *
 * A higher priority goes first, then the job that holds the fewest slots, and then the oldest. */
#pragma once

#include "base/heap.h"

#include <stdbool.h>
#include <stddef.h>

struct job;

/* Of the coordinator. */
struct ready_jobs {
    size_t count;
    size_t short_count; /* of those, the ones that may be lent ahead of the slots */
    struct heap gangs;  /* the ready queues of jobs that wait to start whole */
};

/* Of one job. */
struct readiness {
    bool ready;
    bool is_short;
};

/* Whether the job has something to lend, or is about to. */
bool ready_is_lending(const struct job *job);
/* Whether it must first hear from the ledger. It keeps its turn meanwhile. */
bool ready_is_pending(const struct job *job);
/* Under --balance, a job is lent far ahead however long its tasks take. */
bool ready_is_for_thieves(const struct job *job);

/* Also asks for more of the job's tasks, and updates its other stages. */
void ready_update(struct job *job);
/* For a job that ends. */
void ready_withdraw(struct job *job);
/* Asserts that the job has the place that ready_update() would give it. */
void ready_check(const struct job *job);
