/* A class is all that placement needs to know of a task: its owner, its resources, its abilities
 * and its -j. The ready tasks of one job and class form a ready queue. Each class keeps its ready
 * queues in the order in which they are to be served, and each owner's classes are ordered by their
 * first queues.
 *
 * So lending looks at the first job of a class, and never at the jobs that wait behind it. A class
 * that has found no room is parked, and costs nothing until a worker has news for it.
 * task_queue.c fills the ready queues, and ready.c says which of them may be served. */
#pragma once

#include "base/deque.h"
#include "base/heap.h"
#include "base/map.h"
#include "core/coordinator/schedule/class_index.h"
#include "core/needs.h"

#include <stdbool.h>
#include <stdint.h>

struct job;
struct member;
struct share;

/* The first field that differs decides who is served first. */
struct rank {
    int32_t pool_priority; /* the higher: an admin's priority, and 0 for a user */
    struct share *share;   /* as share_is_before() says */
    int32_t priority;      /* the higher; of the rest, the lower */
    uint64_t running;      /* with those of its other stages */
    uint64_t loans;        /* the same */
    uint64_t number;
    uint32_t shortness; /* of its stage's path to the end */
    uint64_t own_loans;
    uint64_t job;
    uint64_t task;
};

struct ready_queue {
    struct heap_node node;
    struct job *job;
    struct task_class *task_class;
    struct rank rank;
    struct deque tasks;       /* that any worker may have */
    struct deque constrained; /* that have failed on some worker, or were lost with several */
};

struct task_class {
    struct heap_node node;
    uint64_t key;
    Wire__Job *terms; /* with only the owner, confined, the needs, the abilities and max_slots */
    struct class_order *order; /* its owner's, once it has had a queue */
    size_t references;
    struct heap queues;
    struct class_index_node index;
    enum { TASK_CLASS_AWAKE, TASK_CLASS_SET_ASIDE, TASK_CLASS_PARKED } state;
    int32_t priority; /* of its first queue, or the last that it had */

    uint64_t next_vacancy; /* lend.c: those before it had no room for the class */
};

/* The classes of one owner that have a queue. */
struct class_order {
    struct class_index index;
    struct heap awake;
};

/* A zeroed one is empty. */
struct task_classes {
    struct map by_key;
    struct deque set_aside;

    uint64_t next_vacancy; /* lend.c: those before it are of no use to any parked class */
};

/* Returns the class of such a task, with a reference. */
struct task_class *task_class_acquire(struct task_classes *classes, struct needs needs);
void task_class_release(struct task_classes *classes, struct task_class *task_class);
bool task_class_matches(const struct task_class *task_class, struct needs needs);

static inline struct needs task_class_needs(const struct task_class *task_class)
{
    return (struct needs){task_class->terms, NULL};
}

/* Whether the first goes before the second by a priority, and so whatever the shares are. */
bool rank_outranks(const struct rank *one, const struct rank *other);
/* For heaps of ready queues. */
bool ready_queue_is_before(const void *one, const void *other);
/* By their first queues, which they must have. */
bool task_class_is_before(const void *one, const void *other);
/* Gives the queue that rank and its place in its class, or with NULL takes it out. */
void task_class_place(struct task_classes *classes, struct ready_queue *queue,
                      const struct rank *rank);

/* Takes the class out of the order, until task_classes_restore(). */
void task_class_set_aside(struct task_classes *classes, struct task_class *task_class);
void task_classes_restore(struct task_classes *classes);
/* Takes the class out of the order, until task_class_wake() or a job of a higher priority. */
void task_class_park(struct task_class *task_class);
void task_class_wake(struct task_classes *classes, struct task_class *task_class);
/* The owner's first ready queue that passes the test, among the classes that the worker could run
 * at all; or NULL. */
struct ready_queue *class_order_find(const struct class_order *order, const struct member *member,
                                     bool (*test)(const void *queue, void *context), void *context);
/* After every reference has been released. */
void task_classes_free(struct task_classes *classes);
void class_order_free(struct class_order *order);
