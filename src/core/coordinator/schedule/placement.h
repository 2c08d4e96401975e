/* Says whether a task may go to a worker: by the worker's slots, resources and abilities, and by
 * what its job knows of that worker. Lending, votes and explanations all ask here, so they agree.
 * It changes nothing, but may ask for a timer. */
#pragma once

#include "core/needs.h"

#include <stdbool.h>
#include <stddef.h>

struct job;
struct member;
struct ready_queue;
struct task_class;

/* How many tasks of the job the worker could run at once, if it ran nothing else. */
size_t placement_fit(const struct member *member, const Wire__Job *spec);
/* The same, for a task that may have needs of its own. */
size_t placement_fit_task(const struct member *member, struct needs needs);

/* Whether the job's -j and any quarantine let the worker have one more of its tasks. */
bool placement_admits(const struct job *job, const struct member *member);
/* Whether the queue has something for that worker, or will once the ledger has answered. */
bool placement_suits(const struct ready_queue *queue, const struct member *member);
/* The first of the queue's constrained tasks that the worker may have, or NULL. */
Wire__Task *placement_find_constrained(const struct ready_queue *queue,
                                       const struct member *member);
/* The first ready queue of the class that suits the worker, or NULL. */
struct ready_queue *placement_choose(const struct task_class *task_class,
                                     const struct member *member);
