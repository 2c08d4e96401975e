/* Says which jobs may be lent to, and in what order. Whatever changes a job touches it, and
 * coordinator.c then has this module give the job's ready queues their places in their classes.
 * So the order is always up to date, and no step looks at a job that has not changed.
 *
 * An admin's priority counts first, then the owner's share, and then the owner's priority. Among
 * equals the job that holds the fewest slots goes first, and then the oldest. */
#pragma once

#include "core/coordinator/schedule/task_class.h"

#include <stdbool.h>
#include <stddef.h>

struct job;

/* Of the coordinator. */
struct ready_jobs {
    size_t count;
    size_t short_count; /* of those, the ones that may be lent ahead of the slots */
    size_t gang_count;  /* and the ones that wait to start whole */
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

struct rank ready_rank(const struct job *job);
/* Also asks for more of the job's tasks, and updates its other stages. */
void ready_update(struct job *job);
/* For a job that ends. */
void ready_withdraw(struct job *job);
/* Asserts that the job has the place that ready_update() would give it. */
void ready_check(const struct job *job);
