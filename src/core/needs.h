/* Says whether tasks fit on a worker by its resources. The coordinator and the worker both count
 * here, so that they agree.
 *
 * A task that reserves no cores counts as one, or as a slot's share where there are more slots than
 * cores. So such tasks fill all slots when they are alone, and none runs beside a task that has
 * reserved every core. */
#pragma once

#include "base/deque.h"
#include "wire/message.pb-c.h"

#include <stdbool.h>
#include <stdint.h>

/* What one task needs. */
struct needs {
    const Wire__Job *job;
    const Wire__TaskSpec *own; /* or NULL */
};

/* Walks the amounts from *cursor = 0, until it gives NULL. */
const Wire__Amount *needs_next(struct needs needs, size_t *cursor);
/* How much it reserves of that resource. */
uint64_t needs_amount(struct needs needs, const char *name);
/* How many such tasks the worker could run at once if it ran nothing else, with -j counted. */
uint32_t needs_fit(struct needs needs, const Wire__Hello *worker);

/* What the tasks on one worker have reserved. A zeroed one is empty. */
struct usage {
    struct deque amounts;
    size_t tasks;
    size_t with_cores; /* of those, the ones that reserve some */
};

/* Counts a task in with the sign 1, or out with -1. */
void usage_count(struct usage *usage, struct needs needs, int sign);
/* Whether a slot and the resources are free for one more task. */
bool usage_has_room(const struct usage *usage, struct needs needs, const Wire__Hello *worker);
/* Whether the task would take something that the waiting one needs, and leave too little of it. */
bool usage_delays(const struct usage *usage, struct needs task, struct needs waiting,
                  const Wire__Hello *worker);
void usage_free(struct usage *usage);
