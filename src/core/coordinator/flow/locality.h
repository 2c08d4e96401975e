/* Sends a task to the worker that has most of its input, which is the task's origin. That holds for
 * a graph's tasks and for those of a stage under `each`. No task waits for its origin while another
 * worker has room. */
#pragma once

#include "wire/task.pb-c.h"

struct member;
struct ready_queue;

/* The worker that made most of the bytes of a bound task's inputs, or 0. */
uint64_t locality_choose_origin(const Wire__Task *task);
/* How many of the queue's first tasks are looked at for their origins. */
size_t locality_count_candidates(const struct ready_queue *queue);
/* Takes one of those whose origin is that worker; or returns NULL. */
Wire__Task *locality_take(struct ready_queue *queue, const struct member *member);
