/* Says what a task reads and makes, from its files and its Flow. The client, the coordinator and
 * the workers all ask here. Each function takes any task. */
#pragma once

#include "wire/job.pb-c.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

/* Short values go to the guardian within an order, up to this much for one task. */
enum { FLOW_ORDERED_BYTES = 100000 };
enum { FLOW_MAX_OUTPUTS = 10000 };

/* NULL if it has none. */
static inline Wire__Flow *flow_of(const Wire__Task *task)
{
    return task->spec ? task->spec->flow : NULL;
}

static inline size_t flow_count_inputs(const Wire__Task *task)
{
    return flow_of(task) ? task->spec->flow->n_inputs : 0;
}

/* Whether the input still waits for what its predecessor has made. */
static inline bool flow_is_unbound(const Wire__Input *input)
{
    return input->task && !input->value && !input->n_files;
}

/* Whether it is a task of a graph that names files, and so runs in a directory of its own. */
bool flow_has_files(const Wire__Task *task);
/* Whether a worker has anything to fetch or to write before the bound task starts. */
bool flow_is_staged(const Wire__Task *task);
/* Its own files and those of its bound inputs, by name and without repeats. The caller frees the
 * list, whose entries are the task's. */
Wire__File **flow_list_files(const Wire__Task *task, size_t *count);
/* Whether the name is root, or lies below it. */
bool flow_covers(const char *root, const char *name);
/* Whether it is relative, and none of its components is empty, "." or "..". */
bool flow_is_name(const char *name);
/* Why the job cannot take the task's Flow as it is offered, or NULL. */
const char *flow_find_fault(const Wire__Job *job, const Wire__Task *task, bool in_pool);
