/* Three algorithms that count the nodes: convergecast, flood and echo, and the election in which
 * the echo of the smallest id extinguishes the rest. Two invitations that cross on an edge
 * answer each other. */
#include "core/graph/steps.h"

static void gather(struct graph_algo *graph_algo, uint64_t part)
{
    if (!graph_algo_gather(graph_algo, part))
        return;
    if (!graph_algo->plan->algorithm->elects)
        graph_algo->done = graph_algo->learned = true;
    else if (graph_algo->parent == GRAPH_ALGO_NO_PORT)
        graph_algo_announce(graph_algo, GRAPH_ALGO_NO_PORT, graph_algo->id, 0);
}

void graph_algo_release_echo(struct graph_algo *graph_algo)
{
    if (graph_algo->holds_echo)
        gather(graph_algo, 1);
    graph_algo->holds_echo = false;
}

static void start_convergecast(struct graph_algo *graph_algo)
{
    graph_algo->awaited = 1;
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        graph_algo->awaited += graph_algo->ports[port].edge == GRAPH_ALGO_BRANCH;
    gather(graph_algo, 1);
}

static void take_answer(struct graph_algo *graph_algo, uint32_t port,
                        const struct graph_algo_note *note)
{
    const bool from_child = note->kind == GRAPH_ALGO_ECHO;
    graph_algo->ports[port].edge = from_child ? GRAPH_ALGO_BRANCH : GRAPH_ALGO_SPARE;
    gather(graph_algo, from_child ? note->value : 0);
}

static void join(struct graph_algo *graph_algo, uint32_t parent, uint64_t root, uint32_t depth)
{
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        graph_algo->ports[port].edge = GRAPH_ALGO_UNDECIDED;
    graph_algo_adopt(graph_algo, parent, root, depth);
    graph_algo->sum = 0;
    graph_algo->awaited = graph_algo_explore(graph_algo) + 1;
    if (!graph_algo->holds_echo)
        gather(graph_algo, 1);
}

static void start_echo(struct graph_algo *graph_algo)
{
    if (graph_algo->is_source || graph_algo->plan->algorithm->elects)
        join(graph_algo, GRAPH_ALGO_NO_PORT, graph_algo->id, 0);
}

static void receive_echo(struct graph_algo *graph_algo, uint32_t port,
                         const struct graph_algo_note *note)
{
    if (graph_algo->depth == GRAPH_ALGO_UNREACHED)
        join(graph_algo, port, note->id, note->level);
    else if (port != graph_algo->parent && graph_algo->ports[port].edge == GRAPH_ALGO_UNDECIDED)
        take_answer(graph_algo, port, note);
}

static void receive_extinction(struct graph_algo *graph_algo, uint32_t port,
                               const struct graph_algo_note *note)
{
    if (note->kind == GRAPH_ALGO_ANNOUNCE)
        graph_algo_announce(graph_algo, port, note->id, note->level);
    else if (note->id < graph_algo->root)
        join(graph_algo, port, note->id, note->level);
    else if (note->id == graph_algo->root)
        take_answer(graph_algo, port, note);
}

const struct graph_algo_algorithm graph_algo_convergecast = {.name = "convergecast",
                                                             .start = start_convergecast,
                                                             .receive = take_answer,
                                                             .needs_tree = true};
const struct graph_algo_algorithm graph_algo_echo = {
    .name = "echo", .start = start_echo, .receive = receive_echo};
const struct graph_algo_algorithm graph_algo_extinction = {
    .name = "extinction", .start = start_echo, .receive = receive_extinction, .elects = true};
