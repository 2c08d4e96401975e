/* A part of a search: the subtasks that are still to run, and the total of those that have run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lot_kind {
    size_t subtask_bytes;
    size_t total_bytes;
    void (*combine)(void *total, const void *part);
};

/* A zeroed one is empty and ready. */
struct lot {
    char *subtasks; /* oldest first */
    size_t count;
    size_t capacity;
    void *total;  /* NULL until something is added */
    bool stopped; /* a subtask that is in the total asked for an early stop */
};

/* Makes room for that many more subtasks. */
void lot_reserve(const struct lot_kind *kind, struct lot *lot, size_t extra);
void lot_add(const struct lot_kind *kind, struct lot *lot, const struct lot *more);
void lot_move_newest(const struct lot_kind *kind, struct lot *from, size_t count, struct lot *to);
/* Moves the oldest subtask, and others at even steps. In a tree the older ones are the larger, so
 * this divides the work more fairly than a cut would. */
void lot_move_spread(const struct lot_kind *kind, struct lot *from, size_t count, struct lot *to);
/* Leaves it empty and ready. */
void lot_clear(struct lot *lot);
