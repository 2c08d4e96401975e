#include "core/graph/steps.h"

#include "base/alloc.h"
#include "core/graph/rounds.h"

/* Far more than honest neighbours can make a node hold (promise 7). */
enum { MAX_HELD_PER_PORT = 1024 };

void graph_algo_send(const struct graph_algo *graph_algo, uint32_t port,
                     struct graph_algo_note note)
{
    if (port == GRAPH_ALGO_NO_PORT)
        return;
    if (graph_algo->rounds)
        rounds_stamp(graph_algo->rounds, &note);
    graph_algo->plan->send(graph_algo->plan->context, graph_algo, port, &note);
}

uint32_t graph_algo_send_on_branches(const struct graph_algo *graph_algo, uint32_t except,
                                     struct graph_algo_note note)
{
    uint32_t count = 0;
    for (uint32_t port = 0; port < graph_algo->degree; port++) {
        if (port != except && graph_algo->ports[port].edge == GRAPH_ALGO_BRANCH) {
            graph_algo_send(graph_algo, port, note);
            count++;
        }
    }
    return count;
}

void graph_algo_adopt(struct graph_algo *graph_algo, uint32_t parent, uint64_t root, uint32_t depth)
{
    graph_algo->parent = parent;
    graph_algo->root = root;
    graph_algo->depth = depth;
    graph_algo->learned = true;
}

uint32_t graph_algo_explore(const struct graph_algo *graph_algo)
{
    const struct graph_algo_note note = {
        .kind = GRAPH_ALGO_EXPLORE, .id = graph_algo->root, .level = graph_algo->depth + 1};
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        if (port != graph_algo->parent)
            graph_algo_send(graph_algo, port, note);
    return graph_algo->degree - (graph_algo->parent != GRAPH_ALGO_NO_PORT);
}

bool graph_algo_gather(struct graph_algo *graph_algo, uint64_t part)
{
    if (!graph_algo->awaited)
        return false;
    graph_algo->sum += part;
    if (--graph_algo->awaited)
        return false;
    graph_algo_send(graph_algo, graph_algo->parent,
                    (struct graph_algo_note){
                        .kind = GRAPH_ALGO_ECHO, .id = graph_algo->root, .value = graph_algo->sum});
    return true;
}

void graph_algo_announce(struct graph_algo *graph_algo, uint32_t from, uint64_t leader,
                         uint32_t depth)
{
    if (graph_algo->done)
        return;
    graph_algo_adopt(graph_algo, from, leader, depth);
    graph_algo->done = true;
    graph_algo_send_on_branches(
        graph_algo, from,
        (struct graph_algo_note){.kind = GRAPH_ALGO_ANNOUNCE, .id = leader, .level = depth + 1});
}

void graph_algo_hold(const struct graph_algo *graph_algo, struct graph_algo_waiting *list,
                     uint32_t port, const struct graph_algo_note *note)
{
    if (list->count / MAX_HELD_PER_PORT >= graph_algo->degree)
        return;
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 2;
        list->items = alloc_resize(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count] = (struct graph_algo_held){*note, port, list->count};
    list->count++;
}
