/* One node's part in one broadcast. */
#pragma once

#include "core/broadcast/broadcasts.h"
#include "core/graph/graph_algo.h"

/* What a subtree has said, and this node has not yet passed on. A zeroed one is empty and ready. */
struct replies {
    struct deque answers;
    struct map by_hash;
    struct deque standings;
    size_t bytes; /* ever taken in */
};

/* An algorithm on the broadcast's links. Each of its notes is acknowledged, and a node holds back
 * the one that woke it until its own are, so the coordinator knows the end (Dijkstra and Scholten).
 */
struct probe {
    struct graph_algo_plan plan;
    struct graph_algo graph_algo;
    uint64_t unacknowledged;
    uint64_t received;
    uint64_t start_ms;
    uint64_t elapsed_ms;
    uint32_t waker; /* a port */
    uint32_t hops;
    uint32_t answer_hops;
    bool engaged;
    bool spread; /* it has passed GO on */
    bool over;
};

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
    bool chasing;
    bool chased; /* the coordinator wants this node's answer directly */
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
Wire__BroadcastStep broadcast_broadcast_step(Wire__BroadcastStep__Step step);

/* True while the coordinator should wait. */
bool broadcast_retry_advance(struct broadcast *broadcast);
void broadcast_retry_account(struct broadcast *broadcast, uint64_t node);
/* answer may be NULL. */
void broadcast_retry_reply(const struct broadcasts *all, uint64_t id, Wire__Answer *answer);

void probe_start(struct broadcast *broadcast);
void probe_receive(struct broadcast *broadcast, uint32_t port,
                   const Wire__BroadcastStep *broadcast_step, const struct graph_algo_note *note);

/* Equal answers become one. Past a limit they lose their output. */
void replies_add_answer(struct replies *replies, const Wire__Answer *answer);
void replies_add_standing(struct replies *replies, const Wire__Standing *standing);
/* Both empty it. The caller frees the result with proto_free(). */
Wire__BroadcastStep *replies_as_broadcast_step(struct replies *replies);
Wire__Findings *replies_as_findings(struct replies *replies, const struct coordinator *coordinator);
