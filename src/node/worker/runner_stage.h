/* Gets an attempt's files ready: it fetches them and puts them in the attempt's directory. A file
 * that has gone from the cache is fetched again, and an attempt whose files must wait for room
 * on the disk waits for another attempt to end. */
#pragma once

#include "node/worker/runner_state.h"

/* Ends in runner_task_proceed(), with the running task's result set if it cannot start, unless the
 * running task is freed while its phase is RUNNING_TASK_FETCHING. */
void runner_stage_begin(struct running_task *running_task);
/* A running task that had files has been freed, so those that wait may go on. */
void runner_stage_wake(struct runner *runner);
/* The result of an attempt that never started. broken says that this node is at fault. */
NEVER_NULL Wire__Result *runner_unstarted(bool broken, const char *trouble);
