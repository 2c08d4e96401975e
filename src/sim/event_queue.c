#include "sim/event_queue.h"

#include "base/alloc.h"

#include <stdlib.h>

static bool is_before(const struct scheduled_call *left, const struct scheduled_call *right)
{
    return left->at_tick != right->at_tick ? left->at_tick < right->at_tick
                                           : left->order < right->order;
}

void event_queue_add(struct event_queue *event_queue, struct scheduled_call call)
{
    if (event_queue->count == event_queue->capacity) {
        event_queue->capacity = event_queue->capacity * 2 + 64;
        event_queue->calls = alloc_resize(event_queue->calls, event_queue->capacity, sizeof call);
    }
    call.order = event_queue->added++;
    size_t hole = event_queue->count++;
    for (; hole && is_before(&call, &event_queue->calls[(hole - 1) / 2]); hole = (hole - 1) / 2)
        event_queue->calls[hole] = event_queue->calls[(hole - 1) / 2];
    event_queue->calls[hole] = call;
}

bool event_queue_take(struct event_queue *event_queue, uint64_t until_tick,
                      struct scheduled_call *call)
{
    struct scheduled_call *calls = event_queue->calls;
    if (event_queue->count == 0 || calls[0].at_tick > until_tick)
        return false;
    *call = calls[0];
    event_queue->now_tick = call->at_tick;
    const struct scheduled_call last = calls[--event_queue->count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < event_queue->count; hole = child) {
        child += child + 1 < event_queue->count && is_before(&calls[child + 1], &calls[child]);
        if (!is_before(&calls[child], &last))
            break;
        calls[hole] = calls[child];
    }
    calls[hole] = last;
    return true;
}

void event_queue_run(struct event_queue *event_queue, uint64_t until_tick, const bool *done)
{
    for (struct scheduled_call call; !*done && event_queue_take(event_queue, until_tick, &call);)
        call.act(call.subject);
}

void event_queue_free(struct event_queue *event_queue)
{
    for (const struct scheduled_call *call = event_queue->calls; event_queue->count;
         event_queue->count--, call++)
        if (call->discard)
            call->discard(call->subject);
    free(event_queue->calls);
}
