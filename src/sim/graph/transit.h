/* Holds the messages of a trial that are on their way, and gives them out soonest first, and
 * within one tick in the order of adding. It is a radix heap, which reads memory in order: with
 * millions in flight, sim/event_queue.h would miss the cache. */
#pragma once

#include "core/graph/graph_algo.h"
#include "sim/graph/topology.h"

struct flight {
    uint64_t at_tick;
    struct arc arc;
    struct graph_algo_note note;
};

/* A zeroed one is empty and ready. */
struct transit {
    /* By the highest bit in which a flight's tick differs from now. */
    struct transit_bucket {
        struct flight *flights;
        size_t count;
        size_t capacity;
    } buckets[65];
    size_t taken; /* of the first bucket */
    size_t count;
    uint64_t now_tick;
};

/* The flight ends after now. */
void transit_add(struct transit *transit, const struct flight *flight);
/* NULL when none is left. It lasts until the next is taken. */
const struct flight *transit_take(struct transit *transit);
/* Shows each flight of the present tick that is still to be taken, the next one at 0; then NULL. */
const struct flight *transit_peek(const struct transit *transit, size_t ahead);
void transit_free(struct transit *transit);
