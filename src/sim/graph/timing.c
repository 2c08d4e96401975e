#include "sim/graph/timing.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_RANDOM_TICKS = 1000 };

enum timing_kind timing_worst_for(const struct graph_algo_algorithm *algorithm)
{
    if (algorithm == &graph_algo_min_id || algorithm == &graph_algo_extinction)
        return TIMING_LARGEST_FIRST;
    return algorithm == &graph_algo_dijkstra || algorithm == &graph_algo_merge ||
                   algorithm == &graph_algo_gamma || algorithm == &graph_algo_covers
               ? TIMING_SLOWEST
               : TIMING_LONG_WAY_FIRST;
}

const char *timing_adversary_name(enum timing_kind kind)
{
    static const char *const names[] = {[TIMING_SLOWEST] = "slowest",
                                        [TIMING_LONG_WAY_FIRST] = "long-way-first",
                                        [TIMING_LARGEST_FIRST] = "largest-first"};
    return names[kind];
}

/* Down a depth-first tree an edge takes a tick, and a short cut takes one more for each level that
 * it saves, so a node hears of its distances in falling order. The way back is slow. */
static uint64_t long_way_ticks(const struct timing *timing, uint32_t from, uint32_t arc)
{
    const uint64_t here = timing->depths[from],
                   there = timing->depths[timing->topology->arcs[arc].to];
    return there > here ? 2 * (there - here) - 1 : timing->slow_ticks;
}

struct timing timing_make(enum timing_kind kind, const struct topology *topology, uint32_t source,
                          uint64_t seed)
{
    struct timing timing = {.kind = kind, .topology = topology, .rng = {seed}};
    if (kind == TIMING_RANDOM || kind == TIMING_LARGEST_FIRST)
        timing.last_ticks = alloc_zeroed(2 * (size_t)topology->edges + 1, sizeof(uint64_t));
    if (kind != TIMING_LONG_WAY_FIRST)
        return timing;
    timing.depths = topology_search_depths(topology, source);
    for (uint32_t node = 0; node < topology->nodes; node++)
        for (uint32_t arc = topology->first_arc[node]; arc < topology->first_arc[node + 1]; arc++)
            timing.slow_ticks = MAX(timing.slow_ticks, long_way_ticks(&timing, node, arc));
    return timing;
}

static uint64_t in_order(struct timing *timing, uint32_t arc, uint64_t at_tick)
{
    return timing->last_ticks[arc] = MAX(timing->last_ticks[arc], at_tick);
}

uint64_t timing_arrival(struct timing *timing, uint32_t from, uint32_t arc, uint64_t now_tick)
{
    const uint64_t nodes = timing->topology->nodes;
    switch (timing->kind) {
    case TIMING_RANDOM:
        return in_order(timing, arc, now_tick + rng_between(&timing->rng, 1, MAX_RANDOM_TICKS));
    case TIMING_LONG_WAY_FIRST:
        return now_tick + long_way_ticks(timing, from, arc);
    case TIMING_LARGEST_FIRST:
        return in_order(timing, arc, now_tick ? now_tick + 1 : (nodes - from) * nodes);
    default:
        return now_tick + 1;
    }
}

void timing_free(struct timing *timing)
{
    free(timing->last_ticks);
    free(timing->depths);
}
