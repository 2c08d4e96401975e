/* A link joins two computers. Messages travel on it as bytes and in order, and each end learns for
 * itself that the link is gone. Computers and users send on links, and faults cut them. The end
 * that dialled always dials again. */
#pragma once

#include "sim/cluster/computer.h"

enum { SIM_LINK_SILENCE_MS = 10000 }; /* after which an end misses the heartbeats */

/* Keeps a link from one computer to another, as --via does. */
struct sim_link_dialler {
    struct computer *computer;
    struct computer *target;
    uint64_t pause_ms;
};

struct sim_link_end {
    struct sim_link *sim_link;
    struct computer *computer;
    uint64_t peer; /* its id for the other end; the hub's is a client's until a Hello comes */
    bool open;
    struct deque inbound; /* buffers; an empty one is the end of the stream */
    uint64_t last_arrival_ms;
    struct deque parked; /* a user's messages, whose blobs the hub is fetching */
};

struct sim_link {
    struct sim_link_end near; /* which was dialled */
    struct sim_link_end far;
    struct sim_link_dialler *dialler;
    uint64_t serial;
    uint64_t made_ms;
    bool cut;
};

/* Before the computer boots. One with no dialler dials the hub. A second dialler to the same target
 * is ignored, and the target must have none back. */
void sim_link_plan(struct computer *computer, struct computer *target);
/* An action: the computer dials each of its targets until it is answered. */
void sim_link_dial(void *subject);
/* It is lost if there is no link. */
void sim_link_send(struct computer *from, uint64_t peer, const Wire__Message *message);
void sim_link_close(struct sim_link_end *end);
struct sim_link_end *sim_link_opposite(const struct sim_link_end *end);
/* Nothing more gets through, and each end notices after its own delay. */
void sim_link_sever(struct sim_link_end *end, uint64_t peer_notices_ms, uint64_t it_notices_ms);
/* The same, for the computer's link towards the hub. */
void sim_link_cut(struct computer *computer, uint64_t peer_notices_ms, uint64_t it_notices_ms);
/* Nobody can reach it. */
void sim_link_partition(struct computer *computer, uint64_t duration_ms);
/* The computer is stopping. */
void sim_link_abandon(struct computer *computer, bool silently);
/* The computer has frozen, so its peers will miss its heartbeats. */
void sim_link_fall_silent(struct computer *computer);
/* For how long the computer, the hub and all between them have been awake and able to talk. */
uint64_t sim_link_in_touch_ms(const struct computer *computer);
void sim_link_release(void *pointer);

/* port.c: what node/net/peers.c and node/net/blob_wait.c do with a link. */
void port_attach(struct sim_link_end *end);
void port_detach(struct sim_link_end *end);
void port_receive(struct sim_link_end *end, const struct buffer *packet);
/* Takes an EFFECT_ROUTE_UP or EFFECT_ROUTE_DOWN. */
void port_route(struct computer *computer, const struct effect *effect);
