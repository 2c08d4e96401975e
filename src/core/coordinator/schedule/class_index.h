/* Finds the first class that could use a worker, without a visit to those that cannot. It holds
 * one owner's classes that have a ready queue, and task_class.c keeps it.
 *
 * A workflow may give each job its own --mem, and so its own class. Classes that differ in nothing
 * else are a family, which is a search tree by memory where each node knows the first class below
 * it. A search costs a logarithm for each family. */
#pragma once

#include "base/map.h"

#include <stdbool.h>
#include <stdint.h>

struct rank;
struct ready_queue;
struct task_class;

/* Of one class. The tree is a treap. */
struct class_index_node {
    uint64_t family; /* a hash of all its terms but the memory */
    uint64_t memory;
    struct task_class *below[2];
    const struct task_class *first; /* of itself and those below */
};

/* A zeroed one is empty. */
struct class_index {
    struct map roots; /* by family */
};

struct class_search {
    /* What fails this must also fail it with more memory. */
    bool (*fits)(const struct task_class *task_class, void *context);
    /* Returns a queue of the class that is wanted and comes before best; else best. */
    struct ready_queue *(*choose)(const struct task_class *task_class, struct ready_queue *best,
                                  void *context);
    void *context;
    const struct rank *to_outrank; /* or NULL */
};

/* Adds the class, or takes note that its first queue has changed. */
void class_index_put(struct class_index *index, struct task_class *task_class);
void class_index_remove(struct class_index *index, struct task_class *task_class);
/* Returns the first queue that the search chooses, if that comes before best; else best, which may
 * be NULL. */
struct ready_queue *class_index_find(const struct class_index *index,
                                     const struct class_search *search, struct ready_queue *best);
void class_index_free(struct class_index *index);
