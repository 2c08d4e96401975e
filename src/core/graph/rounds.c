#include "core/graph/rounds.h"

#include "base/alloc.h"
#include "core/graph/steps.h"

#include <stdlib.h>

struct round {
    uint32_t pulses;
    uint32_t last_pulses;
    struct graph_algo_waiting notes;
};

struct rounds {
    struct round by_parity[2]; /* no neighbour can be two rounds ahead */
    bool odd;
    uint32_t open_ports;
};

static void end_round(const struct graph_algo *graph_algo)
{
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        if (!graph_algo->ports[port].closed)
            graph_algo_send(graph_algo, port,
                            (struct graph_algo_note){.kind = graph_algo->done ? GRAPH_ALGO_LAST
                                                                              : GRAPH_ALGO_PULSE});
}

void rounds_start(struct graph_algo *graph_algo)
{
    graph_algo->rounds = alloc_zeroed(1, sizeof *graph_algo->rounds);
    graph_algo->rounds->open_ports = graph_algo->degree;
    end_round(graph_algo);
}

static int by_port(const void *left_item, const void *right_item)
{
    const struct graph_algo_held *left = left_item, *right = right_item;
    if (left->port != right->port)
        return left->port < right->port ? -1 : 1;
    return left->order < right->order ? -1 : left->order > right->order;
}

static void play_round(struct graph_algo *graph_algo, struct round *round)
{
    struct graph_algo_waiting *notes = &round->notes;
    if (notes->count)
        qsort(notes->items, notes->count, sizeof *notes->items, by_port);
    for (uint32_t i = 0; i < notes->count; i++)
        graph_algo->plan->algorithm->receive(graph_algo, notes->items[i].port,
                                             &notes->items[i].note);
    graph_algo->rounds->open_ports -= round->last_pulses;
    graph_algo->rounds->odd = !graph_algo->rounds->odd;
    round->pulses = round->last_pulses = notes->count = 0;
    end_round(graph_algo);
}

void rounds_receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note)
{
    struct rounds *rounds = graph_algo->rounds;
    struct graph_algo_port *from = &graph_algo->ports[port];
    struct round *round = &rounds->by_parity[from->odd_round];
    if (graph_algo->done || from->closed)
        return;
    if (note->kind != GRAPH_ALGO_PULSE && note->kind != GRAPH_ALGO_LAST) {
        graph_algo_hold(graph_algo, &round->notes, port, note);
        return;
    }
    from->odd_round = !from->odd_round;
    from->closed = note->kind == GRAPH_ALGO_LAST;
    round->pulses++;
    round->last_pulses += from->closed;
    while (!graph_algo->done && rounds->open_ports &&
           rounds->by_parity[rounds->odd].pulses == rounds->open_ports)
        play_round(graph_algo, &rounds->by_parity[rounds->odd]);
}

void rounds_free(struct rounds *rounds)
{
    if (!rounds)
        return;
    free(rounds->by_parity[0].notes.items);
    free(rounds->by_parity[1].notes.items);
    free(rounds);
}
