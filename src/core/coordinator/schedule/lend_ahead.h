/* Lends short tasks ahead of a worker's slots, so that the worker never waits for the coordinator,
 * and recalls them if they turn out to wait for long. lend.c calls it after the slots are full.
 *
 * Tasks of any number of jobs may queue at one worker, in the order of ready.h. A queue that is
 * always full would never free a slot, so it is left to drain when a job that cannot be lent ahead
 * is owed one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct coordinator;
struct job;
struct member;

/* A loan that went ahead and is still out after this long may be recalled. */
enum { LEND_AHEAD_OVERDUE_MS = 60 };

/* Of one job. */
struct lend_ahead {
    uint64_t review_ms; /* its loans are looked at no sooner than this */
};

/* How many of the job's tasks the worker may have in one loan. */
uint32_t lend_ahead_range(const struct job *job, const struct member *member);
/* Tops up the workers whose loans have changed. gang is the first in line, or NULL. */
void lend_ahead_fill(struct coordinator *coordinator, const struct job *gang);
/* Lends the job's first task if that is a retry, and the worker has later ones that would start
 * before it. It takes the place of the loan that failed, so no limit on the queue applies. */
void lend_ahead_retry(struct job *job, struct member *member);
/* Recalls the job's overdue tasks if another worker is idle, or another job is owed the slots or
 * could use those that this one's -j leaves idle. */
void lend_ahead_review(struct job *job);
