/* Holds a part of a search: the subtasks that are still to run, and the total of those that have
 * run. Stealers lend and repay work sets, and a checkpoint stores one. Subtasks and totals are
 * bytes of a fixed size, which only the program understands. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct work_set_kind {
    size_t subtask_bytes;
    size_t total_bytes;
    void (*combine)(void *total, const void *part);
};

/* A zeroed one is empty and ready. */
struct work_set {
    char *subtasks; /* oldest first */
    size_t count;
    size_t capacity;
    void *total;  /* NULL until something is added */
    bool stopped; /* a subtask that is in the total asked for an early stop */
};

/* Makes room for that many more subtasks. */
void work_set_reserve(const struct work_set_kind *kind, struct work_set *work_set, size_t extra);
void work_set_add(const struct work_set_kind *kind, struct work_set *work_set,
                  const struct work_set *more);
void work_set_move_newest(const struct work_set_kind *kind, struct work_set *from, size_t count,
                          struct work_set *to);
/* Moves the oldest subtask, and others at even steps. In a tree the older ones are the larger, so
 * this divides the work more fairly than a cut would. */
void work_set_move_spread(const struct work_set_kind *kind, struct work_set *from, size_t count,
                          struct work_set *to);
/* Leaves it empty and ready. */
void work_set_clear(struct work_set *work_set);
