#include "core/graph/rounds.h"

#include "base/alloc.h"
#include "core/graph/cover_build.h"
#include "core/graph/steps.h"

#include <stdlib.h>
#include <sys/param.h>

struct rounds {
    struct cover *covers;
    struct graph_algo_waiting held;
    struct cover_progress own;
    uint64_t setup_messages;
    uint64_t unacknowledged;
    uint32_t cover_count;
    uint32_t next;  /* what the clock becomes when all is acknowledged */
    uint32_t start; /* the algorithm's first round, until that is played */
    uint32_t first_acknowledged;
    bool playing; /* the round before next */
};

static bool builds(uint32_t kind)
{
    return kind >= GRAPH_ALGO_CLAIM && kind <= GRAPH_ALGO_DISSOLVE;
}

void rounds_stamp(struct rounds *rounds, struct graph_algo_note *note)
{
    const bool early = note->kind == GRAPH_ALGO_PULSE && !note->level && rounds->cover_count > 1;
    rounds->setup_messages +=
        early || builds(note->kind == GRAPH_ALGO_ACK ? note->level : note->kind);
    if (!rounds->playing)
        return;
    note->round = rounds->next - 1;
    rounds->own.silent_from = rounds->next;
    rounds->unacknowledged += note->round >= rounds->first_acknowledged;
}

uint64_t rounds_setup_messages(const struct rounds *rounds)
{
    return rounds ? rounds->setup_messages : 0;
}

/* The first round in which this node has something to do, as far as it knows. */
static uint32_t next_event(const struct graph_algo *graph_algo)
{
    const struct rounds *rounds = graph_algo->rounds;
    uint32_t round = rounds->start;
    for (uint32_t i = 0; i < rounds->cover_count; i++)
        round = MIN(round, rounds->covers[i].alarm);
    for (uint32_t i = 0; i < rounds->held.count; i++)
        round = MIN(round, rounds->held.items[i].note.round + 1);
    return graph_algo->done ? COVER_NEVER : round;
}

static int by_round_and_port(const void *left_item, const void *right_item)
{
    const struct graph_algo_held *left = left_item, *right = right_item;
    if (left->note.round != right->note.round)
        return left->note.round < right->note.round ? -1 : 1;
    if (left->port != right->port)
        return left->port < right->port ? -1 : 1;
    return left->order < right->order ? -1 : left->order > right->order;
}

static void build_covers(const struct graph_algo *graph_algo, uint32_t round, uint32_t due)
{
    const struct rounds *rounds = graph_algo->rounds;
    for (uint32_t i = 0; i < due; i++) {
        const struct graph_algo_held *held = &rounds->held.items[i];
        if (builds(held->note.kind))
            cover_build_receive(graph_algo, &rounds->covers[held->note.level], held->port,
                                &held->note);
    }
    for (uint32_t i = 0; i < rounds->cover_count; i++)
        if (rounds->covers[i].alarm <= round)
            cover_build_wake(graph_algo, &rounds->covers[i]);
}

/* A node that is done keeps no rounds, so it cannot tell when it has all its children in a cluster
 * that is still being built. The rest of that cluster is soon done too, and goes without. */
static void leave_unbuilt_covers(const struct graph_algo *graph_algo, uint32_t round)
{
    const struct rounds *rounds = graph_algo->rounds;
    for (const struct cover *cover = rounds->covers; cover < rounds->covers + rounds->cover_count;
         cover++)
        for (uint32_t i = 0; round < cover->first && i < cover->count; i++)
            cover_dissolve(graph_algo, cover, &cover->clusters[i], GRAPH_ALGO_NO_PORT);
}

static void play(struct graph_algo *graph_algo, uint32_t round)
{
    struct rounds *rounds = graph_algo->rounds;
    struct graph_algo_waiting *held = &rounds->held;
    rounds->next = round + 1;
    rounds->playing = true;
    if (rounds->start <= round) {
        rounds->start = COVER_NEVER;
        graph_algo->plan->algorithm->start(graph_algo);
    }
    if (held->count)
        qsort(held->items, held->count, sizeof *held->items, by_round_and_port);
    uint32_t due = 0;
    for (; due < held->count && held->items[due].note.round < round; due++)
        if (!builds(held->items[due].note.kind))
            graph_algo->plan->algorithm->receive(graph_algo, held->items[due].port,
                                                 &held->items[due].note);
    if (!graph_algo->done)
        build_covers(graph_algo, round, due);
    rounds->playing = false;
    held->count -= due;
    for (uint32_t i = 0; i < held->count; i++) {
        held->items[i] = held->items[due + i];
        held->items[i].order = i;
    }
    if (graph_algo->done) {
        leave_unbuilt_covers(graph_algo, round);
        rounds->next = COVER_NEVER;
    }
    rounds->own.alarm = next_event(graph_algo);
}

/* Plays one round, or skips some in which there is nothing to do. False if it must wait. */
static bool step(struct graph_algo *graph_algo)
{
    struct rounds *rounds = graph_algo->rounds;
    const uint32_t clock = rounds->own.clock;
    uint32_t horizon = 0;
    for (uint32_t i = 0; i < rounds->cover_count; i++) {
        if (!cover_grants(&rounds->covers[i], clock))
            return false;
        horizon = MAX(horizon, rounds->covers[i].horizon);
    }
    if (horizon < clock)
        return false;
    const uint32_t event = next_event(graph_algo);
    if (event <= horizon)
        play(graph_algo, MAX(event, clock));
    else
        rounds->next = horizon + 1;
    return true;
}

static void advance(struct graph_algo *graph_algo)
{
    struct rounds *rounds = graph_algo->rounds;
    do {
        if (rounds->unacknowledged)
            return;
        const bool moved = rounds->own.clock != rounds->next;
        rounds->own.clock = rounds->next;
        for (uint32_t i = 0; moved && i < rounds->cover_count; i++)
            cover_report(graph_algo, &rounds->covers[i], &rounds->own);
    } while (step(graph_algo));
}

void rounds_start(struct graph_algo *graph_algo)
{
    struct rounds *rounds = graph_algo->rounds = alloc_zeroed(1, sizeof *rounds);
    const enum graph_algo_rounds synchronizer = graph_algo->plan->algorithm->rounds;
    rounds->covers = cover_build_plan(graph_algo, &rounds->cover_count);
    rounds->start = rounds->cover_count > 1 ? rounds->covers[1].first : 0;
    rounds->first_acknowledged = synchronizer == GRAPH_ALGO_ALPHA ? COVER_NEVER : rounds->start;
    if (synchronizer == GRAPH_ALGO_BETA && graph_algo->is_source)
        cover_build_tree(graph_algo, rounds->covers, &rounds->own, GRAPH_ALGO_NO_PORT,
                         graph_algo->id);
    advance(graph_algo);
}

/* Of the algorithm, or of the building of a cover. */
static void take_note_of_round(struct graph_algo *graph_algo, uint32_t port,
                               const struct graph_algo_note *note)
{
    struct rounds *rounds = graph_algo->rounds;
    if (note->round >= rounds->first_acknowledged)
        graph_algo_send(graph_algo, port,
                        (struct graph_algo_note){.kind = GRAPH_ALGO_ACK, .level = note->kind});
    if (note->kind == GRAPH_ALGO_JOIN)
        cover_build_receive(graph_algo, &rounds->covers[note->level], port, note);
    else if (!graph_algo->done && note->round != COVER_NEVER)
        graph_algo_hold(graph_algo, &rounds->held, port, note);
}

void rounds_receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note)
{
    struct rounds *rounds = graph_algo->rounds;
    const enum graph_algo_rounds synchronizer = graph_algo->plan->algorithm->rounds;
    if (note->kind >= GRAPH_ALGO_PULSE && note->kind != GRAPH_ALGO_ACK &&
        note->level >= rounds->cover_count)
        return;
    /* The star of a neighbour that is done needs no more pulses. */
    if (note->kind == GRAPH_ALGO_LAST && synchronizer == GRAPH_ALGO_ALPHA)
        rounds->covers->clusters[1 + port].dissolved = true;
    if (note->kind == GRAPH_ALGO_ACK)
        rounds->unacknowledged -= rounds->unacknowledged > 0;
    else if (note->kind == GRAPH_ALGO_CLAIM && synchronizer == GRAPH_ALGO_BETA)
        cover_build_tree(graph_algo, rounds->covers, &rounds->own, port, note->id);
    else if (note->kind == GRAPH_ALGO_PULSE || note->kind == GRAPH_ALGO_LAST ||
             note->kind == GRAPH_ALGO_GO || note->kind == GRAPH_ALGO_DISSOLVE)
        cover_receive(graph_algo, &rounds->covers[note->level], &rounds->own, port, note);
    else
        take_note_of_round(graph_algo, port, note);
    advance(graph_algo);
}

void rounds_free(struct rounds *rounds)
{
    if (!rounds)
        return;
    for (uint32_t i = 0; i < rounds->cover_count; i++)
        cover_free(&rounds->covers[i]);
    free(rounds->covers);
    free(rounds->held.items);
    free(rounds);
}
