/* The tasks of one job that wait to be lent. The ledger holds the whole backlog, and the queue
 * holds a bounded window of it, which it refills in the order of ids. The more jobs there are, the
 * smaller is the window of each that has nothing on loan.
 *
 * Submission adds tasks, lending takes them, and a retry or a returned loan puts them back.
 * Whoever takes a task owns it. An entry may be a range, which is split as need be. */
#pragma once

#include "base/map.h"
#include "core/coordinator/schedule/task_class.h"
#include "wire/write.pb-c.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JOB_WINDOW_TASKS = 2048,
    JOB_WINDOW_CALLS = 16384, /* a window must outlast the commit that refills it */
    JOB_WINDOW_BYTES = 2 << 20,
    JOB_WINDOW_RANGED_TASKS = 1 << 15, /* a share of what those bytes hold */
    JOB_FULL_WINDOWS = 32,             /* more jobs than this share that many */
    JOB_STRETCHED_TASKS = 1 << 17,
    /* The window of a job that a new leader can go on with at once, unless its tasks are short. */
    JOB_NARROW_TASKS = 32,
    JOB_NARROW_TASKS_FOR_A_SLOT = 6,
    JOB_WINDOW_CLASSES = 256, /* each loan visits the job's ready queues */
};

struct task_queue {
    uint64_t last_task;   /* the highest id that has been offered */
    uint64_t last_loaded; /* later tasks are only in the ledger */
    uint64_t stretch_to;  /* a task to load even though the window is full */
    uint64_t rewind_to;   /* a task from which to load again, or 0 */
    bool loading;         /* the ledger has yet to answer a Load */

    struct ready_queue plain; /* the tasks with the job's own needs */
    struct map others;        /* the ready queues of the rest, by the key of their class */
    struct deque unsorted;    /* tasks that wait until fewer of those queues are in use */
    /* After a change of leader, a worker that has not reported may have any task up to this one,
     * and has no later one. So these wait, and the others are lent. 0 once all have reported. */
    uint64_t last_held;
    struct deque held;
    size_t count; /* of entries in all of them */
    size_t bytes;
};

/* Starts the job's queue, empty. The tasks after last_loaded, up to last_task, are in the ledger.
 */
void task_queue_init(struct job *job, uint64_t last_loaded, uint64_t last_task);
/* For a recovered job, with the ledger's last_loaded. It does nothing unless the job's tasks are
 * independent of each other. */
void task_queue_hold(struct job *job, uint64_t last_loaded);
/* Adds a task whose id is above all others. It is copied if the window has room, unless it
 * must be durable first, and then it is loaded. */
void task_queue_add(struct job *job, const Wire__Task *task);
/* Asks the ledger for more tasks if the window is low. task_queue_loaded() takes the answer. */
void task_queue_refill(struct job *job);
void task_queue_loaded(struct job *job, const Wire__Loaded *loaded);
/* Has the next refill happen even if the window is not low, until that task is loaded. */
void task_queue_stretch(struct job *job, uint64_t task);
/* A retry has made tasks from that one on wait again, which had been loaded before. */
void task_queue_rewind(struct job *job, uint64_t task);
/* The same for a job that is no graph, whose answer from the ledger has those very tasks. */
void task_queue_retried(struct job *job, const Wire__Loaded *loaded);

/* Takes up to that many of the first tasks, as one. NULL if there is none. */
Wire__Task *task_queue_take(struct ready_queue *queue, uint32_t most);
/* The same, but it also joins single calls of a graph, of which as many fit the worker at once. */
Wire__Task *task_queue_take_joined(struct ready_queue *queue, uint32_t most,
                                   const Wire__Hello *worker);
/* Takes the first task of that entry of the queue. */
Wire__Task *task_queue_take_at(struct ready_queue *queue, size_t index);
/* Takes those tasks as one, if they all wait at that attempt; else returns NULL. */
Wire__Task *task_queue_take_by_id(struct job *job, uint64_t id, uint32_t count, uint32_t attempt);
/* Takes each cancelled task, singly. */
void task_queue_take_cancelled(struct job *job, struct deque *taken);
void task_queue_take_constrained(struct ready_queue *queue, const Wire__Task *task);
/* These two take ownership of the task. The first puts it ahead of the others. */
void task_queue_put_back(struct job *job, Wire__Task *task);
void task_queue_append(struct job *job, Wire__Task *task);

/* Walks the ready queues from *cursor = 0, until it gives NULL. */
struct ready_queue *task_queue_next(const struct task_queue *queue, size_t *cursor);
/* Frees the ready queues that are empty and in no class's order, but for the plain one. */
void task_queue_prune(struct job *job);

/* Whether any task waits in memory. */
bool task_queue_has_tasks(const struct task_queue *queue);
/* Whether it has or is loading tasks that may be lent while workers are yet to report. */
bool task_queue_has_unheld(const struct job *job);
/* Whether none does, or only held ones, and the ledger has been asked for more. */
bool task_queue_is_dry(const struct task_queue *queue);
/* Whether no task waits in the ledger alone. */
bool task_queue_is_loaded(const struct task_queue *queue);
/* Asserts the queue's invariants, and returns how many entries it visited. */
size_t task_queue_check(const struct job *job);
void task_queue_free(struct job *job);
