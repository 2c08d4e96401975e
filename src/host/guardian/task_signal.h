/* Tells a task that a scheduler interrupted from one that ended by itself, so that an
 * interrupted task is never taken as done. A task's thread asks as the task ends.
 *
 * A scheduler sends its warning, such as that of `sbatch --signal`, to every process of a step.
 * That includes the guardian, which nobody has another reason to signal. So a signal here shows
 * that the running tasks have had it too. */
#pragma once

#include "host/guardian/guardian_process.h"

/* Starts the thread that notes signals from outside. */
bool task_signal_start(struct guardian_process *guardian);
/* With the lock held: whether a task that started then may still be acting on such a signal. */
bool task_signal_is_recent(const struct guardian_process *guardian, uint64_t start_us);
/* With the lock held, which it may release for a moment: the signal from outside that interrupted a
 * task with this result, or 0. */
int task_signal_blame(struct guardian_process *guardian, const Wire__Result *result,
                      uint64_t start_us);
