/* This file has flooding, plain and under each synchronizer, and the two algorithms that flood
 * again whenever they hear something better: Bellman-Ford, and the election of the smallest id. */
#include "core/graph/steps.h"

static void start_everywhere(struct graph_algo *graph_algo)
{
    graph_algo_adopt(graph_algo, GRAPH_ALGO_NO_PORT, graph_algo->id, 0);
    graph_algo_explore(graph_algo);
}

static void start_at_source(struct graph_algo *graph_algo)
{
    if (graph_algo->is_source)
        start_everywhere(graph_algo);
}

static void follow(struct graph_algo *graph_algo, uint32_t port, const struct graph_algo_note *note)
{
    graph_algo_adopt(graph_algo, port, note->id, note->level);
    graph_algo_explore(graph_algo);
}

static void start_flood(struct graph_algo *graph_algo)
{
    start_at_source(graph_algo);
    graph_algo->done = graph_algo->is_source;
}

static void follow_first(struct graph_algo *graph_algo, uint32_t port,
                         const struct graph_algo_note *note)
{
    if (!graph_algo->done)
        follow(graph_algo, port, note);
    graph_algo->done = true;
}

static void follow_nearer(struct graph_algo *graph_algo, uint32_t port,
                          const struct graph_algo_note *note)
{
    if (note->level < graph_algo->depth)
        follow(graph_algo, port, note);
}

static void follow_smaller(struct graph_algo *graph_algo, uint32_t port,
                           const struct graph_algo_note *note)
{
    if (note->id < graph_algo->root)
        follow(graph_algo, port, note);
}

const struct graph_algo_algorithm graph_algo_flood = {
    .name = "flood", .start = start_flood, .receive = follow_first};
const struct graph_algo_algorithm graph_algo_synchronizer = {.name = "synchronizer",
                                                             .start = start_flood,
                                                             .receive = follow_first,
                                                             .rounds = GRAPH_ALGO_ALPHA};
const struct graph_algo_algorithm graph_algo_beta = {
    .name = "beta", .start = start_flood, .receive = follow_first, .rounds = GRAPH_ALGO_BETA};
const struct graph_algo_algorithm graph_algo_gamma = {
    .name = "gamma", .start = start_flood, .receive = follow_first, .rounds = GRAPH_ALGO_GAMMA};
const struct graph_algo_algorithm graph_algo_covers = {
    .name = "covers", .start = start_flood, .receive = follow_first, .rounds = GRAPH_ALGO_COVERS};
const struct graph_algo_algorithm graph_algo_bellman_ford = {
    .name = "bellman-ford", .start = start_at_source, .receive = follow_nearer};
const struct graph_algo_algorithm graph_algo_min_id = {
    .name = "min-id", .start = start_everywhere, .receive = follow_smaller, .elects = true};
