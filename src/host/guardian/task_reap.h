/* Kills and pauses tasks, and reaps their orphans. The guardian's main thread does this for
 * every task, so that one scan of /proc serves them all. The other threads ask for it through
 * the functions below, with the guardian's lock held. */
#pragma once

#include "host/guardian/guardian_process.h"

/* The main thread's loop, which takes the lock itself. It returns when the guardian is to end. */
void task_reap_main(struct guardian_process *guardian);
/* Kills the task within a moment, whatever its job's own sequence of signals. */
void task_reap_terminate(struct guardian_process *guardian, struct guardian_task *task);
/* Takes ownership of a DISMISS order, and ends what the tasks of its job have left running. */
void task_reap_leftovers(struct guardian_process *guardian, Wire__Order *order);
/* Stops every process of every task. */
void task_reap_pause(struct guardian_process *guardian);
/* With the lock held. Marks the task's processes with its order's id, apart from their children. */
void task_reap_mark(struct process_table *table, const struct guardian_task *task);
