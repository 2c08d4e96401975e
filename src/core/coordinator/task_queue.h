/* The tasks of one job that wait to be lent. The ledger holds the whole backlog, and the queue
 * holds a bounded window of it, which it refills in the order of ids.
 *
 * Submission adds tasks, lending takes them, and a retry or a returned loan puts them back.
 * Whoever takes a task owns it. */
#pragma once

#include "core/outbox.h"

#include <stdbool.h>

enum {
    JOB_WINDOW_TASKS = 2048,
    JOB_WINDOW_CALLS = 16384, /* a window must outlast the commit that refills it */
    JOB_WINDOW_BYTES = 2 << 20,
    JOB_STRETCHED_TASKS = 1 << 17,
};

struct task_queue {
    const Wire__Job *spec;
    uint64_t last_task;   /* the highest id that has been offered */
    uint64_t last_loaded; /* later tasks are only in the ledger */
    uint64_t stretch_to;  /* a task to load even though the window is full */
    bool loading;         /* the ledger has yet to answer a Load */
    struct deque window;  /* tasks that any worker may have */
    size_t window_bytes;
    struct deque constrained; /* tasks that have failed on some worker, or were lost with several */
};

/* Starts an empty queue. The tasks after last_loaded, up to last_task, are in the ledger. */
void task_queue_init(struct task_queue *queue, const Wire__Job *spec, uint64_t last_loaded,
                     uint64_t last_task);
/* Adds a task whose id is above all others. It is copied if the window has room. */
void task_queue_add(struct task_queue *queue, const Wire__Task *task);
/* Asks the ledger for more tasks if the window is low. task_queue_loaded() takes the answer. */
void task_queue_refill(struct task_queue *queue, struct outbox *outbox, uint64_t job);
void task_queue_loaded(struct task_queue *queue, const Wire__Loaded *loaded);
/* Has the next refill happen even if the window is not low, until that task is loaded. */
void task_queue_stretch(struct task_queue *queue, uint64_t task);
/* These two return NULL if there is no such task. */
Wire__Task *task_queue_take(struct task_queue *queue);
Wire__Task *task_queue_take_by_id(struct task_queue *queue, uint64_t id, uint32_t attempt);
void task_queue_take_constrained(struct task_queue *queue, const Wire__Task *task);
/* Takes ownership of the task, and puts it ahead of the others. */
void task_queue_put_back(struct task_queue *queue, Wire__Task *task);
/* Whether any task waits in memory. */
bool task_queue_has_tasks(const struct task_queue *queue);
/* Whether no task waits in the ledger alone. */
bool task_queue_is_loaded(const struct task_queue *queue);
/* Asserts the queue's invariants, and returns how many tasks it visited. */
size_t task_queue_check(const struct task_queue *queue);
void task_queue_free(struct task_queue *queue);
