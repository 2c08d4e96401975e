#include "core/graph/graph_algo.h"

#include "base/alloc.h"
#include "core/graph/fragment.h"
#include "core/graph/rounds.h"
#include "core/graph/steps.h"

#include <string.h>

const struct graph_algo_algorithm *graph_algo_algorithm_at(size_t index)
{
    static const struct graph_algo_algorithm *const all[] = {
        &graph_algo_flood,    &graph_algo_convergecast, &graph_algo_echo,
        &graph_algo_dijkstra, &graph_algo_bellman_ford, &graph_algo_synchronizer,
        &graph_algo_beta,     &graph_algo_gamma,        &graph_algo_covers,
        &graph_algo_min_id,   &graph_algo_extinction,   &graph_algo_merge};
    return index < COUNT_OF(all) ? all[index] : NULL;
}

const struct graph_algo_algorithm *graph_algo_algorithm_named(const char *name)
{
    if (strcmp(name, "alpha") == 0)
        return &graph_algo_synchronizer;
    const struct graph_algo_algorithm *algorithm;
    for (size_t i = 0; (algorithm = graph_algo_algorithm_at(i)); i++)
        if (strcmp(algorithm->name, name) == 0)
            break;
    return algorithm;
}

const char *graph_algo_kind_name(enum graph_algo_kind kind)
{
    static const char *const names[GRAPH_ALGO_KINDS] = {[GRAPH_ALGO_EXPLORE] = "explore",
                                                        [GRAPH_ALGO_ECHO] = "echo",
                                                        [GRAPH_ALGO_ANNOUNCE] = "announce",
                                                        [GRAPH_ALGO_PHASE] = "phase",
                                                        [GRAPH_ALGO_ACCEPT] = "accept",
                                                        [GRAPH_ALGO_REJECT] = "reject",
                                                        [GRAPH_ALGO_CONNECT] = "connect",
                                                        [GRAPH_ALGO_INITIATE] = "initiate",
                                                        [GRAPH_ALGO_TEST] = "test",
                                                        [GRAPH_ALGO_REPORT] = "report",
                                                        [GRAPH_ALGO_REROOT] = "reroot",
                                                        [GRAPH_ALGO_PULSE] = "pulse",
                                                        [GRAPH_ALGO_LAST] = "last-pulse",
                                                        [GRAPH_ALGO_GO] = "go",
                                                        [GRAPH_ALGO_CLAIM] = "claim",
                                                        [GRAPH_ALGO_GROW] = "grow",
                                                        [GRAPH_ALGO_JOIN] = "join",
                                                        [GRAPH_ALGO_DISSOLVE] = "dissolve",
                                                        [GRAPH_ALGO_ACK] = "ack"};
    return names[kind];
}

struct graph_algo graph_algo_make(const struct graph_algo_plan *plan, uint64_t id,
                                  struct graph_algo_port *ports, uint32_t degree, bool is_source)
{
    return (struct graph_algo){.plan = plan,
                               .ports = ports,
                               .id = id,
                               .degree = degree,
                               .parent = GRAPH_ALGO_NO_PORT,
                               .depth = GRAPH_ALGO_UNREACHED,
                               .root = id,
                               .is_source = is_source};
}

void graph_algo_inherit_tree(struct graph_algo *graph_algo, const struct graph_algo *echo)
{
    graph_algo_adopt(graph_algo, echo->parent, echo->root, echo->depth);
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        graph_algo->ports[port].edge = echo->ports[port].edge;
}

void graph_algo_start(struct graph_algo *graph_algo)
{
    if (graph_algo->awake)
        return;
    graph_algo->awake = true;
    if (graph_algo->plan->algorithm->rounds)
        rounds_start(graph_algo);
    else
        graph_algo->plan->algorithm->start(graph_algo);
}

void graph_algo_receive(struct graph_algo *graph_algo, uint32_t port,
                        const struct graph_algo_note *note)
{
    graph_algo_start(graph_algo);
    if (graph_algo->plan->algorithm->rounds)
        rounds_receive(graph_algo, port, note);
    else
        graph_algo->plan->algorithm->receive(graph_algo, port, note);
}

void graph_algo_free(struct graph_algo *graph_algo)
{
    fragment_free(graph_algo->fragment);
    rounds_free(graph_algo->rounds);
    graph_algo->fragment = NULL;
    graph_algo->rounds = NULL;
}
