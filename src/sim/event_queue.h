/* What is still to happen, soonest first, and in the order of adding within one tick. The driver
 * chooses how long a tick is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void action(void *subject);

struct call {
    uint64_t at_tick;
    uint64_t order;
    action *act;
    void *subject;
    const struct computer *computer; /* if any: the call waits while it is frozen, */
    uint64_t life;                   /* and dies with it */
};

/* A binary heap. A zeroed one is empty and ready. */
struct event_queue {
    struct call *calls;
    size_t count;
    size_t capacity;
    uint64_t added;
};

void event_queue_add(struct event_queue *event_queue, struct call call);
/* False if nothing is due by then. */
bool event_queue_take(struct event_queue *event_queue, uint64_t until_tick, struct call *call);
void event_queue_free(struct event_queue *event_queue);
