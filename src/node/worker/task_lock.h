/* Implements --lock on a worker: an attempt waits for its job's lock, and holds it until the
 * running task is freed. The guardian is told when each lease ends, so the task stops in time
 * even if this process cannot act. */
#pragma once

#include "node/worker/runner_state.h"

/* A zeroed one has asked for nothing. */
struct task_lock {
    struct lock_client *client;
    uint64_t fence;
    uint32_t seat; /* 0 until the lock is held */
    bool stalled;  /* the user has been told that it waits for a quorum */
};

/* Ends in running_task_proceed(), unless the running task is freed first. */
void task_lock_take(struct running_task *running);
/* If the lock is held, adds its variables and the end of its lease to the request. */
void task_lock_describe(const struct running_task *running, struct spawn_request *request);
/* For a runner that stops: ends the tasks that hold locks, and only then releases the locks. */
void task_lock_drop_all(struct runner *runner);
