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
struct agenda {
    struct call *calls;
    size_t count;
    size_t capacity;
    uint64_t added;
};

void agenda_add(struct agenda *agenda, struct call call);
/* False if nothing is due by then. */
bool agenda_take(struct agenda *agenda, uint64_t until_tick, struct call *call);
void agenda_free(struct agenda *agenda);
