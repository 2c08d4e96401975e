/* Watches the memory of the guardian's tasks. A thread of its own sums what each task's processes
 * use, and reports that to the node, whose core decides what follows (core/worker/eviction.h).
 * Where a cgroup is delegated, the kernel also holds each task to its limit.
 *
 * A look at the machine is cheap. While a task runs it comes ten times a second, and more often as
 * memory runs out. A sample of the processes is not cheap. It comes with each look only under a
 * limit or when memory is scarce, and never takes more than a tenth of a core. A task may be faster
 * still, so one that the kernel has killed for memory is reported as stopped in a shortage. */
#pragma once

#include "wire/guardian.pb-c.h"

#include <pthread.h>
#include <stdbool.h>

struct guardian_process;
struct task_attempt;

/* The guardian's lock covers it. */
struct task_memory {
    bool has_thread;
    pthread_cond_t work;
    uint64_t kills;       /* by the kernel, as last counted */
    uint64_t kill_ms;     /* when that count was last seen to rise, or 0 */
    uint64_t least_bytes; /* that a process must have had to be taken for their victim, or 0 */
    bool has_sought_cgroup;
    char *cgroup; /* the parent of the tasks' groups, or NULL */
};

/* With the lock held, for each order to start a task. */
void task_memory_note_order(struct guardian_process *guardian, const Wire__Order *order);
/* For the process that the order is about to start: see task_cgroup_make(). */
int task_memory_open_cgroup(const struct guardian_process *guardian, const Wire__Order *order);
/* Once the attempt's first process has been reaped. It gives the result a cause, if the kernel has
 * killed it for memory. */
void task_memory_conclude(struct task_attempt *attempt, uint64_t peak_bytes);
