/* Watches the memory of the guardian's tasks. A thread of its own sums what each task's processes
 * use, and reports that to the node, whose core decides what follows (core/worker/eviction.h).
 * Where a cgroup is delegated, the kernel also holds each task to its limit.
 *
 * A look at the machine is cheap, and comes ten times a second while a task runs. A sample of the
 * processes is not. It is taken that often only under a limit or when memory is scarce, and never
 * takes more than a tenth of a core. */
#pragma once

#include "wire/guardian.pb-c.h"

#include <pthread.h>
#include <stdbool.h>

struct guardian_process;

/* The guardian's lock covers it. */
struct task_memory {
    bool has_thread;
    pthread_cond_t work;
    bool has_sought_cgroup;
    char *cgroup; /* the parent of the tasks' groups, or NULL */
};

/* With the lock held, for each order to start a task. */
void task_memory_note_order(struct guardian_process *guardian, const Wire__Order *order);
/* For the process that the order is about to start: see task_cgroup_make(). */
int task_memory_open_cgroup(const struct guardian_process *guardian, const Wire__Order *order);
/* Once that process has been reaped. marker is the id of the order that started it. */
void task_memory_conclude(const struct guardian_process *guardian, const Wire__Order *order,
                          uint64_t marker, Wire__Result *result);
