/* Runs a graph algorithm on a broadcast's links, for `muster nodes --probe`. broadcast.c calls
 * it. A probe has three parts. The broadcast's echo fixes the links and builds a tree. GO runs
 * down that tree and starts the algorithm. When it is over, a convergecast brings in each node's
 * standing.
 *
 * Each of the algorithm's notes is acknowledged, and a node holds back its acknowledgement of
 * the one that woke it until its own have theirs. That is how the coordinator knows the end
 * (Dijkstra and Scholten). */
#pragma once

#include "core/graph/graph_algo.h"
#include "wire/message.h"

#include <stdbool.h>

struct broadcast;

struct probe {
    struct graph_algo_plan plan;
    struct graph_algo graph_algo;
    uint64_t unacknowledged;
    uint64_t received;
    uint64_t start_ms;
    uint64_t elapsed_ms;
    uint32_t waker; /* a port */
    uint32_t hops;
    uint32_t answer_hops;
    bool engaged;
    bool spread; /* it has passed GO on */
    bool over;
};

void probe_start(struct broadcast *broadcast);
void probe_receive(struct broadcast *broadcast, uint32_t port,
                   const Wire__BroadcastStep *broadcast_step, const struct graph_algo_note *note);
