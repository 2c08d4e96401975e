/* Sends a task to the worker that has most of its input, which is the task's origin. That holds for
 * a graph's tasks and for those of a stage under `each`. No task waits for its origin while another
 * worker has room. */
#pragma once

#include "base/map.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

struct member;
struct ready_queue;

/* Anything smaller comes from the coordinator sooner than a link to another worker would open. */
enum { LOCALITY_LEAST_BYTES = 64 << 10 };

/* Of one graph. It is only a guess, and is lost in a restart. Zeroed, it is ready. */
struct locality {
    struct map holders; /* by the start of a blob's hash, the workers whose tasks have read it */
    bool has_origins;
};

/* The task has run on that worker. */
void locality_note_run(struct locality *locality, const Wire__Task *task, uint64_t node);
/* Sets a bound task's origin. Returns whether a worker has made any large input of it. */
bool locality_set_origin(struct locality *locality, Wire__Task *task);
/* How many of the queue's first tasks are looked at for their origins. */
size_t locality_count_candidates(const struct ready_queue *queue);
/* Takes one of those whose origin is that worker; or returns NULL. */
Wire__Task *locality_take(struct ready_queue *queue, const struct member *member);
void locality_free(struct locality *locality);
