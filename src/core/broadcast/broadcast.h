/* One node's part in one canvass. */
#pragma once

#include "core/broadcast/broadcasts.h"
#include "core/graph/graph_algo.h"

/* What a subtree has said, and this node has not yet passed on. A zeroed one is empty and ready. */
struct heard {
    struct deque answers;
    struct map by_hash;
    struct deque standings;
    size_t bytes; /* ever taken in */
};

/* An algorithm on the canvass's links. Each of its notes is acknowledged, and a node holds back the
 * one that woke it until its own are, so the coordinator knows the end (Dijkstra and Scholten). */
struct probe {
    struct wave_plan plan;
    struct wave wave;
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

struct canvass {
    struct canvasses *all;
    Wire__Canvass *asked;
    uint64_t client; /* at the coordinator */
    uint64_t deadline_ms;
    struct wave_plan plan;
    struct wave echo; /* after a probe, the convergecast of its standings */
    bool *lost;       /* of each port */
    struct heard heard;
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
struct canvass *canvass_open(struct canvasses *all, const Wire__Canvass *asked, uint64_t client);
/* WAVE_NO_PORT unless that link has been up since the canvass came. */
uint32_t canvass_port(const struct canvass *canvass, uint64_t neighbour);
void canvass_receive(struct canvass *canvass, uint32_t port, const Wire__Ripple *ripple);
/* Takes in its answers and standings. */
void canvass_hear(struct canvass *canvass, const Wire__Ripple *ripple);
void canvass_lose(struct canvass *canvass, uint32_t port);
void canvass_answer(struct canvass *canvass, const Wire__Result *result);
/* False once it is over here. */
bool canvass_advance(struct canvass *canvass);
/* Takes a struct canvass. */
void canvass_free(void *pointer);

/* note may be NULL. */
void canvass_send(const struct canvass *canvass, uint32_t port, Wire__Ripple ripple,
                  const struct wave_note *note);
Wire__Ripple canvass_ripple(Wire__Ripple__Step step);

/* True while the coordinator should wait. */
bool chase_advance(struct canvass *canvass);
void chase_account(struct canvass *canvass, uint64_t node);
/* answer may be NULL. */
void chase_reply(const struct canvasses *all, uint64_t id, Wire__Answer *answer);

void probe_start(struct canvass *canvass);
void probe_receive(struct canvass *canvass, uint32_t port, const Wire__Ripple *ripple,
                   const struct wave_note *note);

/* Equal answers become one. Past a limit they lose their output. */
void heard_add_answer(struct heard *heard, const Wire__Answer *answer);
void heard_add_standing(struct heard *heard, const Wire__Standing *standing);
/* Both empty it. The caller frees the result with proto_free(). */
Wire__Ripple *heard_as_ripple(struct heard *heard);
Wire__Findings *heard_as_findings(struct heard *heard, const struct batch *batch);
