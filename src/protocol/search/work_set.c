#include "protocol/search/work_set.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void work_set_reserve(const struct work_set_kind *kind, struct work_set *work_set, size_t extra)
{
    if (work_set->subtasks && work_set->count + extra <= work_set->capacity)
        return;
    work_set->capacity = 2 * work_set->count + extra;
    work_set->subtasks =
        alloc_resize(work_set->subtasks, work_set->capacity * kind->subtask_bytes, 1);
}

static void append(const struct work_set_kind *kind, struct work_set *work_set,
                   const char *subtasks, size_t count)
{
    if (!count)
        return;
    work_set_reserve(kind, work_set, count);
    memcpy(work_set->subtasks + work_set->count * kind->subtask_bytes, subtasks,
           count * kind->subtask_bytes);
    work_set->count += count;
}

void work_set_add(const struct work_set_kind *kind, struct work_set *work_set,
                  const struct work_set *more)
{
    append(kind, work_set, more->subtasks, more->count);
    work_set->stopped |= more->stopped;
    if (more->total && work_set->total)
        kind->combine(work_set->total, more->total);
    else if (more->total)
        work_set->total = alloc_bytes(more->total, kind->total_bytes);
}

void work_set_move_newest(const struct work_set_kind *kind, struct work_set *from, size_t count,
                          struct work_set *to)
{
    from->count -= count;
    append(kind, to, from->subtasks + from->count * kind->subtask_bytes, count);
}

void work_set_move_spread(const struct work_set_kind *kind, struct work_set *from, size_t count,
                          struct work_set *to)
{
    const size_t size = kind->subtask_bytes;
    const size_t all = from->count;
    if (!size) {
        work_set_move_newest(kind, from, count, to);
        return;
    }
    work_set_reserve(kind, to, count);
    from->count = 0;
    for (size_t i = 0, due = all - 1; i < all; i++) {
        due += count;
        struct work_set *owner = due >= all ? to : from;
        due -= due >= all ? all : 0;
        memmove(owner->subtasks + owner->count++ * size, from->subtasks + i * size, size);
    }
}

void work_set_clear(struct work_set *work_set)
{
    free(work_set->subtasks);
    free(work_set->total);
    *work_set = (struct work_set){0};
}
