/* The synchronizer (Awerbuch's alpha, on ordered links). A node ends each round with a pulse on
 * every link, and the algorithm sees a round's notes only when every neighbour's pulse is in. It
 * sees them in the order of the ports, so its course does not depend on any delay. */
#include "base/alloc.h"
#include "core/graph/steps.h"

#include <stdlib.h>

struct round {
    uint32_t pulses;
    uint32_t last_pulses;
    struct wave_waiting notes;
};

struct rounds {
    struct round by_parity[2]; /* no neighbour can be two rounds ahead */
    bool odd;
    uint32_t open_ports;
};

static void end_round(const struct wave *wave)
{
    for (uint32_t port = 0; port < wave->degree; port++)
        if (!wave->ports[port].closed)
            wave_send(wave, port, (struct wave_note){.kind = wave->done ? WAVE_LAST : WAVE_PULSE});
}

void rounds_start(struct wave *wave)
{
    wave->rounds = alloc_zeroed(1, sizeof *wave->rounds);
    wave->rounds->open_ports = wave->degree;
    end_round(wave);
}

static int by_port(const void *left_item, const void *right_item)
{
    const struct wave_held *left = left_item, *right = right_item;
    if (left->port != right->port)
        return left->port < right->port ? -1 : 1;
    return left->order < right->order ? -1 : left->order > right->order;
}

static void play_round(struct wave *wave, struct round *round)
{
    struct wave_waiting *notes = &round->notes;
    if (notes->count)
        qsort(notes->items, notes->count, sizeof *notes->items, by_port);
    for (uint32_t i = 0; i < notes->count; i++)
        wave->plan->algorithm->receive(wave, notes->items[i].port, &notes->items[i].note);
    wave->rounds->open_ports -= round->last_pulses;
    wave->rounds->odd = !wave->rounds->odd;
    round->pulses = round->last_pulses = notes->count = 0;
    end_round(wave);
}

void rounds_receive(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    struct rounds *rounds = wave->rounds;
    struct wave_port *from = &wave->ports[port];
    struct round *round = &rounds->by_parity[from->odd_round];
    if (wave->done || from->closed)
        return;
    if (note->kind != WAVE_PULSE && note->kind != WAVE_LAST) {
        wave_hold(wave, &round->notes, port, note);
        return;
    }
    from->odd_round = !from->odd_round;
    from->closed = note->kind == WAVE_LAST;
    round->pulses++;
    round->last_pulses += from->closed;
    while (!wave->done && rounds->open_ports &&
           rounds->by_parity[rounds->odd].pulses == rounds->open_ports)
        play_round(wave, &rounds->by_parity[rounds->odd]);
}

void rounds_free(struct rounds *rounds)
{
    if (!rounds)
        return;
    free(rounds->by_parity[0].notes.items);
    free(rounds->by_parity[1].notes.items);
    free(rounds);
}
