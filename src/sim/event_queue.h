/* The event loop of the simulators: a virtual clock, and the calls that are still to be made.
 * Calls are made soonest first, and within one tick in the order in which they were added, so a run
 * always goes the same way. Each simulator chooses how long a tick is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct computer;

typedef void action(void *subject);

struct scheduled_call {
    uint64_t at_tick;
    uint64_t order;
    action *act;
    void *subject;
    action *discard; /* if not NULL, it frees the subject of a call that is never made */
    const struct computer *computer; /* if any: the call waits while it is frozen, */
    uint64_t life;                   /* and dies with it */
};

/* A binary heap. A zeroed one is empty and ready. */
struct event_queue {
    uint64_t now_tick; /* of the call that was last taken */
    struct scheduled_call *calls;
    size_t count;
    size_t capacity;
    uint64_t added;
};

void event_queue_add(struct event_queue *event_queue, struct scheduled_call call);
/* False if nothing is due by then. */
bool event_queue_take(struct event_queue *event_queue, uint64_t until_tick,
                      struct scheduled_call *call);
/* Makes the calls that are due by then, and stops early once *done is true. */
void event_queue_run(struct event_queue *event_queue, uint64_t until_tick, const bool *done);
void event_queue_free(struct event_queue *event_queue);
