#include "sim/graph/topology.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

enum { LOOK_AHEAD = 8 }; /* nodes, so that a search of a large graph does not wait for memory */

static int by_far_node(const void *left_item, const void *right_item)
{
    const struct arc *left = left_item, *right = right_item;
    return left->to < right->to ? -1 : left->to > right->to;
}

static void merge_parallel_arcs(struct topology *topology)
{
    struct arc *arcs = topology->arcs;
    uint32_t kept = 0;
    for (uint32_t node = 0; node < topology->nodes; node++) {
        const uint32_t begin = topology->first_arc[node], end = topology->first_arc[node + 1];
        qsort(arcs + begin, end - begin, sizeof *arcs, by_far_node);
        const uint32_t first = topology->first_arc[node] = kept;
        for (uint32_t arc = begin; arc < end; arc++)
            if (arcs[arc].to != node && (kept == first || arcs[kept - 1].to != arcs[arc].to))
                arcs[kept++] = arcs[arc];
    }
    topology->first_arc[topology->nodes] = kept;
    topology->edges = kept / 2;
}

struct topology topology_make(uint32_t nodes, const uint32_t *ends, size_t edges)
{
    struct topology topology = {.nodes = nodes,
                                .first_arc = alloc_zeroed((size_t)nodes + 1, sizeof(uint32_t)),
                                .arcs = alloc_zeroed(2 * edges + 1, sizeof(struct arc))};
    for (size_t i = 0; i < 2 * edges; i++)
        topology.first_arc[ends[i]]++;
    for (uint32_t node = 0; node < nodes; node++)
        topology.first_arc[node + 1] += topology.first_arc[node];
    for (size_t i = 0; i < 2 * edges; i++)
        topology.arcs[--topology.first_arc[ends[i]]].to = ends[i ^ 1];
    merge_parallel_arcs(&topology);
    /* The arcs into a node come in the order of its own ports. */
    uint32_t *ports = alloc_zeroed(nodes, sizeof *ports);
    for (uint32_t arc = 0; arc < 2 * topology.edges; arc++)
        topology.arcs[arc].far_port = ports[topology.arcs[arc].to]++;
    free(ports);
    return topology;
}

bool topology_has_edge(const struct topology *topology, uint32_t from, uint32_t to)
{
    return bsearch(&(struct arc){.to = to}, topology->arcs + topology->first_arc[from],
                   topology_degree(topology, from), sizeof(struct arc), by_far_node);
}

static uint32_t *only_source_reached(const struct topology *topology, uint32_t source)
{
    uint32_t *depths = alloc_zeroed(topology->nodes, sizeof *depths);
    memset(depths, 0xff, topology->nodes * sizeof *depths);
    depths[source] = 0;
    return depths;
}

uint32_t *topology_distances(const struct topology *topology, uint32_t source)
{
    uint32_t *distances = only_source_reached(topology, source);
    uint32_t *queue = alloc_zeroed(topology->nodes, sizeof *queue);
    queue[0] = source;
    for (uint32_t head = 0, tail = 1; head < tail; head++) {
        if (head + 2 * LOOK_AHEAD < tail) {
            __builtin_prefetch(&topology->first_arc[queue[head + 2 * LOOK_AHEAD]]);
            __builtin_prefetch(&topology->arcs[topology->first_arc[queue[head + LOOK_AHEAD]]]);
        }
        const uint32_t node = queue[head];
        for (uint32_t arc = topology->first_arc[node]; arc < topology->first_arc[node + 1]; arc++) {
            const uint32_t next = topology->arcs[arc].to;
            if (distances[next] == TOPOLOGY_UNREACHED) {
                distances[next] = distances[node] + 1;
                queue[tail++] = next;
            }
        }
    }
    free(queue);
    return distances;
}

uint32_t *topology_search_depths(const struct topology *topology, uint32_t source)
{
    struct step {
        uint32_t node;
        uint32_t port;
    } *path = alloc_zeroed(topology->nodes, sizeof *path);
    uint32_t *depths = only_source_reached(topology, source);
    path[0].node = source;
    for (uint32_t length = 1; length;) {
        struct step *last = &path[length - 1];
        if (last->port == topology_degree(topology, last->node)) {
            length--;
            continue;
        }
        const uint32_t next = topology->arcs[topology->first_arc[last->node] + last->port++].to;
        if (depths[next] == TOPOLOGY_UNREACHED) {
            depths[next] = length;
            path[length++] = (struct step){next, 0};
        }
    }
    free(path);
    return depths;
}

void topology_free(struct topology *topology)
{
    free(topology->first_arc);
    free(topology->arcs);
}
