#include "sim/event_queue.h"

#include "base/alloc.h"

#include <stdlib.h>

static bool is_before(const struct call *left, const struct call *right)
{
    return left->at_tick != right->at_tick ? left->at_tick < right->at_tick
                                           : left->order < right->order;
}

void agenda_add(struct agenda *agenda, struct call call)
{
    if (agenda->count == agenda->capacity) {
        agenda->capacity = agenda->capacity * 2 + 64;
        agenda->calls = alloc_resize(agenda->calls, agenda->capacity, sizeof call);
    }
    call.order = agenda->added++;
    size_t hole = agenda->count++;
    for (; hole && is_before(&call, &agenda->calls[(hole - 1) / 2]); hole = (hole - 1) / 2)
        agenda->calls[hole] = agenda->calls[(hole - 1) / 2];
    agenda->calls[hole] = call;
}

bool agenda_take(struct agenda *agenda, uint64_t until_tick, struct call *call)
{
    struct call *calls = agenda->calls;
    if (agenda->count == 0 || calls[0].at_tick > until_tick)
        return false;
    *call = calls[0];
    const struct call last = calls[--agenda->count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < agenda->count; hole = child) {
        child += child + 1 < agenda->count && is_before(&calls[child + 1], &calls[child]);
        if (!is_before(&calls[child], &last))
            break;
        calls[hole] = calls[child];
    }
    calls[hole] = last;
    return true;
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->calls);
}
