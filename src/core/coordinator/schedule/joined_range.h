/* The calls of a graph arrive and wait singly, since each has its own predecessors and needs. Those
 * that are ready, consecutive, and alike but for their arguments and memory, are lent as one range.
 * It reserves the most memory that any of them needs, and remembers what each needs alone. So
 * whatever comes back of it is the same single tasks again. */
#pragma once

#include "base/deque.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

/* Whether the task may be part of such a range. */
bool joined_range_admits(const Wire__Task *task);
/* Whether the task may come next in a range that ends with last. */
bool joined_range_continues(const Wire__Task *last, const Wire__Task *task);
/* Takes the tasks out of the list, which has at least one, and returns them as one. */
Wire__Task *joined_range_make(struct deque *tasks);

/* Whether the task is such a range, or was split from one. */
static inline bool joined_range_is(const Wire__Task *task)
{
    return task->spec && task->spec->n_memory;
}

/* Adds its single tasks to the list, and frees it. */
void joined_range_dissolve(Wire__Task *range, struct deque *tasks);
