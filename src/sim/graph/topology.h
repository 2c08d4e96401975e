/* An undirected graph with no loop and no parallel edges, on which a trial runs. Its nodes are
 * numbered from 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TOPOLOGY_UNREACHED UINT32_MAX

/* One direction of an edge. A node's arcs are its ports, in order of the far node. */
struct arc {
    uint32_t to;
    uint32_t far_port;
};

struct topology {
    uint32_t nodes;
    uint32_t edges;
    uint32_t *first_arc; /* of each node, and of one past the last */
    struct arc *arcs;
};

/* ends holds two nodes for each edge. Loops are dropped, and parallel edges merge. */
struct topology topology_make(uint32_t nodes, const uint32_t *ends, size_t edges);
bool topology_has_edge(const struct topology *topology, uint32_t from, uint32_t to);
/* The caller frees both. Each node's distance from the source: */
uint32_t *topology_distances(const struct topology *topology, uint32_t source);
/* and its depth in a depth-first search. */
uint32_t *topology_search_depths(const struct topology *topology, uint32_t source);
void topology_free(struct topology *topology);

static inline uint32_t topology_degree(const struct topology *topology, uint32_t node)
{
    return topology->first_arc[node + 1] - topology->first_arc[node];
}
