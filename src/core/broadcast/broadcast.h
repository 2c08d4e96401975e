/* One node's part in one broadcast. It passes the request on to its neighbours, runs its own
 * part, and sends its subtree's replies up to its parent. broadcasts.c opens it and feeds it. A
 * broadcast ends by its deadline, whichever nodes or links fail. */
#pragma once

#include "core/broadcast/broadcast_retry.h"
#include "core/broadcast/broadcasts.h"
#include "core/broadcast/probe.h"
#include "core/broadcast/replies.h"

struct broadcast {
    struct broadcasts *all;
    Wire__Broadcast *asked;
    uint64_t client; /* at the coordinator */
    uint64_t deadline_ms;
    struct graph_algo_plan plan;
    struct graph_algo echo; /* after a probe, the convergecast of its standings */
    bool *lost;             /* of each port */
    struct replies replies;
    struct probe probe;
    Wire__Answer *answer; /* this node's, once it has one */
    struct map accounted; /* at the coordinator: the members that it waits for no longer */
    struct deque stragglers;
    bool retrying;
    bool asked_again; /* the coordinator wants this node's answer directly */
    bool overdue;
    bool cancelled;
};

/* The client is 0 at every node but the coordinator. */
struct broadcast *broadcast_open(struct broadcasts *all, const Wire__Broadcast *asked,
                                 uint64_t client);
/* GRAPH_ALGO_NO_PORT unless that link has been up since the broadcast came. */
uint32_t broadcast_port(const struct broadcast *broadcast, uint64_t neighbour);
void broadcast_receive(struct broadcast *broadcast, uint32_t port,
                       const Wire__BroadcastStep *broadcast_step);
/* Takes in its answers and standings. */
void broadcast_hear(struct broadcast *broadcast, const Wire__BroadcastStep *broadcast_step);
void broadcast_lose(struct broadcast *broadcast, uint32_t port);
void broadcast_answer(struct broadcast *broadcast, const Wire__Result *result);
/* False once it is over here. */
bool broadcast_advance(struct broadcast *broadcast);
/* Takes a struct broadcast. */
void broadcast_free(void *pointer);

/* note may be NULL. */
void broadcast_send(const struct broadcast *broadcast, uint32_t port,
                    Wire__BroadcastStep broadcast_step, const struct graph_algo_note *note);
Wire__BroadcastStep broadcast_step_of(Wire__BroadcastStep__Step step);
