/* A link to the hub, and what node/peers.c does with one. Messages travel as bytes, in order,
 * and each end learns for itself that the link is gone. */
#pragma once

#include "sim/computer.h"

enum { CABLE_SILENCE_MS = 10000 }; /* after which an end misses the heartbeats */

struct cable_end {
    struct cable *cable;
    struct computer *computer;
    bool open;
    struct deque inbound; /* buffers; an empty one is the end of the stream */
    uint64_t last_arrival_ms;
};

struct cable {
    struct cable_end hub;
    struct cable_end far;
    uint64_t peer; /* the hub's id for it: a client's, until a Hello names a worker */
    uint64_t serial;
    uint64_t made_ms;
    bool cut;
    struct deque parked; /* results whose blobs the hub is fetching */
};

/* An action: the computer dials until the hub answers. */
void cable_dial(void *subject);
/* It is lost if there is no link. */
void cable_send(struct computer *from, const Wire__Message *message);
/* Nothing more gets through, and each end notices after its own delay. */
void cable_cut(struct computer *computer, uint64_t hub_notices_ms, uint64_t it_notices_ms);
void cable_partition(struct computer *computer, uint64_t duration_ms);
/* The computer is stopping. */
void cable_abandon(struct computer *computer, bool silently);
/* The computer has frozen, so its peers will miss its heartbeats. */
void cable_fall_silent(struct computer *computer);
/* For how long the computer and the hub have been awake and able to talk. */
uint64_t cable_in_touch_ms(const struct computer *computer);
void cable_release(void *pointer);
