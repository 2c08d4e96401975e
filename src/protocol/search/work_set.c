#include "protocol/search/work_set.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void lot_reserve(const struct lot_kind *kind, struct lot *lot, size_t extra)
{
    if (lot->subtasks && lot->count + extra <= lot->capacity)
        return;
    lot->capacity = 2 * lot->count + extra;
    lot->subtasks = alloc_resize(lot->subtasks, lot->capacity * kind->subtask_bytes, 1);
}

static void append(const struct lot_kind *kind, struct lot *lot, const char *subtasks, size_t count)
{
    if (!count)
        return;
    lot_reserve(kind, lot, count);
    memcpy(lot->subtasks + lot->count * kind->subtask_bytes, subtasks, count * kind->subtask_bytes);
    lot->count += count;
}

void lot_add(const struct lot_kind *kind, struct lot *lot, const struct lot *more)
{
    append(kind, lot, more->subtasks, more->count);
    lot->stopped |= more->stopped;
    if (more->total && lot->total)
        kind->combine(lot->total, more->total);
    else if (more->total)
        lot->total = alloc_bytes(more->total, kind->total_bytes);
}

void lot_move_newest(const struct lot_kind *kind, struct lot *from, size_t count, struct lot *to)
{
    from->count -= count;
    append(kind, to, from->subtasks + from->count * kind->subtask_bytes, count);
}

void lot_move_spread(const struct lot_kind *kind, struct lot *from, size_t count, struct lot *to)
{
    const size_t size = kind->subtask_bytes;
    const size_t all = from->count;
    if (!size) {
        lot_move_newest(kind, from, count, to);
        return;
    }
    lot_reserve(kind, to, count);
    from->count = 0;
    for (size_t i = 0, due = all - 1; i < all; i++) {
        due += count;
        struct lot *owner = due >= all ? to : from;
        due -= due >= all ? all : 0;
        memmove(owner->subtasks + owner->count++ * size, from->subtasks + i * size, size);
    }
}

void lot_clear(struct lot *lot)
{
    free(lot->subtasks);
    free(lot->total);
    *lot = (struct lot){0};
}
