/* Runs one algorithm of core/graph on a connected topology, and counts its messages and time.
 * src/graph and the tests call it. A node's id is its number. */
#pragma once

#include "base/error.h"
#include "sim/graph/timing.h"
#include "sim/graph/transit.h"

enum { TRIAL_MAX_IN_FLIGHT = 25000000 };

struct trial {
    const struct topology *topology;
    const struct graph_algo_algorithm *algorithm;
    enum timing_kind timing;
    uint32_t source;
    uint64_t seed;
    /* If set, it sees each delivery. */
    void (*watch)(void *context, const struct flight *flight);
    void *context;

    /* Out. Times are in units of the longest delay. */
    struct graph_algo *nodes;
    struct graph_algo_port *ports;
    uint64_t messages;
    uint64_t messages_of[GRAPH_ALGO_KINDS];
    uint64_t setup_messages; /* of a synchronizer, and among the messages */
    uint64_t longest_ticks;
    double time;       /* when the last node learned its final answer */
    double quiet_time; /* of the last delivery */
    uint32_t root;
    uint32_t agreeing; /* nodes that name that root */
    uint32_t radius;   /* of the graph, from the root */
    uint32_t depth;
    uint64_t depth_sum;
    bool shortest_paths; /* every depth is the true distance */
};

/* False if too many notes are in flight. Either way the trial needs trial_free(). */
bool trial_run(struct trial *trial, struct error *error);
/* The node's parent, or the node itself if it has none. */
uint32_t trial_parent(const struct trial *trial, uint32_t node);
void trial_free(struct trial *trial);
