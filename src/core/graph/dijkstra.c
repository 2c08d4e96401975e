/* Distributed Dijkstra. In each phase the root tells the deepest nodes to invite their neighbours,
 * and a convergecast counts those that joined. A phase that adds none is the last. */
#include "core/graph/steps.h"

static void open_phase(struct graph_algo *graph_algo, uint32_t level)
{
    graph_algo->sum = 0;
    graph_algo->awaited =
        level == graph_algo->depth
            ? graph_algo_explore(graph_algo)
            : graph_algo_send_on_branches(
                  graph_algo, GRAPH_ALGO_NO_PORT,
                  (struct graph_algo_note){.kind = GRAPH_ALGO_PHASE, .level = level});
    if (graph_algo->awaited)
        return;
    graph_algo->awaited = 1;
    graph_algo_gather(graph_algo, 0);
    graph_algo->done = graph_algo->is_source;
}

static void gather(struct graph_algo *graph_algo, uint64_t joined)
{
    if (!graph_algo_gather(graph_algo, joined) || !graph_algo->is_source)
        return;
    if (graph_algo->sum)
        open_phase(graph_algo, ++graph_algo->phase);
    else
        graph_algo->done = true;
}

static void start(struct graph_algo *graph_algo)
{
    if (!graph_algo->is_source)
        return;
    graph_algo_adopt(graph_algo, GRAPH_ALGO_NO_PORT, graph_algo->id, 0);
    open_phase(graph_algo, 0);
}

static void answer_invitation(struct graph_algo *graph_algo, uint32_t port,
                              const struct graph_algo_note *note)
{
    const bool joins = graph_algo->depth == GRAPH_ALGO_UNREACHED;
    if (joins)
        graph_algo_adopt(graph_algo, port, note->id, note->level);
    graph_algo_send(
        graph_algo, port,
        (struct graph_algo_note){.kind = joins ? GRAPH_ALGO_ACCEPT : GRAPH_ALGO_REJECT});
}

static void receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note)
{
    switch (note->kind) {
    case GRAPH_ALGO_PHASE:
        open_phase(graph_algo, note->level);
        break;
    case GRAPH_ALGO_EXPLORE:
        answer_invitation(graph_algo, port, note);
        break;
    case GRAPH_ALGO_ACCEPT:
        graph_algo->ports[port].edge = GRAPH_ALGO_BRANCH;
        gather(graph_algo, 1);
        break;
    default:
        gather(graph_algo, note->kind == GRAPH_ALGO_ECHO ? note->value : 0);
    }
}

const struct graph_algo_algorithm graph_algo_dijkstra = {
    .name = "dijkstra", .start = start, .receive = receive};
